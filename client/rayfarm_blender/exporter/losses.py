"""The list of what could not be carried over."""

from typing import Any

_MAX_NAMES = 5


class Losses:
    def __init__(self) -> None:
        self._names: dict[tuple[str, str], dict[str, None]] = {}  # By kind and message.

    def add(self, subject: Any, message: str) -> None:
        """Record a loss of a data-block, such as an object, or of a part named by a string."""
        if isinstance(subject, str):
            self._names.setdefault((subject, message), {})
            return
        kind = subject.id_type.lower()
        self._names.setdefault((kind, message), {})[subject.name_full] = None

    def lines(self) -> list[str]:
        """Return one line for each loss. Data-blocks with the same loss share a line."""
        return [
            f"{_subjects(kind, list(names))}: {message}"
            for (kind, message), names in self._names.items()
        ]


def _subjects(kind: str, names: list[str]) -> str:
    quoted = ", ".join(f'"{name}"' for name in names[:_MAX_NAMES])
    if len(names) > _MAX_NAMES:
        quoted += f" and {len(names) - _MAX_NAMES:,} more"
    return f"{kind}{'s' * (len(names) > 1)} {quoted}".rstrip()
