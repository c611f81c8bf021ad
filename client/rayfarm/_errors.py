"""The errors that the package raises.

Error
├── InvalidInput
│   └── InvalidScene
├── Refused
│   ├── Unauthorized
│   └── NotFound
├── Unreachable
└── JobFailed
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from rayfarm_core.errors import InputError, SceneError


class Error(Exception):
    """The base class of rayfarm's errors."""


class InvalidInput(Error):
    """A file or an argument is wrong, so trying again cannot help."""


class InvalidScene(InvalidInput):
    """The scene breaks the format's rules. `problems` holds each (JSON path, message)."""

    def __init__(self, problems: Iterable[tuple[str, str]]) -> None:
        self.problems = [(path, message) for path, message in problems]
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "; ".join(f"{path}: {text}" if path else text for path, text in self.problems)


class Refused(Error):
    """The farm turned the request down, with the HTTP `status`."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message, status)
        self.status = status

    def __str__(self) -> str:
        return str(self.args[0])


class Unauthorized(Refused):
    """The token is missing, wrong, revoked, or not allowed to do this."""


class NotFound(Refused):
    """The job, batch or frame does not exist, or belongs to another owner."""


class DeletedResource(NotFound):
    """The job or batch was deleted, or has expired. Programs see a NotFound."""


class Unreachable(Error):
    """No farm answers at the URL, or it was down for longer than the client retries."""


class JobFailed(Error):
    """A job that was waited for failed or was cancelled."""


def in_variant(message: object, name: str | None) -> str:
    return f"{message}" if name is None else f"{message} (in the variant {name!r})"


@contextmanager
def public_errors() -> Iterator[None]:
    """Translate the renderer's internal errors into the public ones."""
    try:
        yield
    except SceneError as error:
        raise InvalidScene(error.problems) from None
    except InputError as error:
        raise InvalidInput(str(error)) from None
