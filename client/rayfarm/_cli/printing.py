"""Terminal output: results on stdout, messages on stderr, and no text parsed as markup."""

import json
import logging
import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NoReturn

from rayfarm._progress import printable
from rayfarm_blender.renderer_warnings import in_blender_terms


class StderrLogHandler(logging.Handler):
    """Prints the client's log records, skipping consecutive duplicates."""

    _last = ""

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) != self._last:
            self._last = message
            print_status(message)


def print_status(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def warn(warnings: Iterable[str]) -> None:
    for warning in dict.fromkeys(warnings):
        print_status(f"warning: {warning}")


def in_terms_of(file: Path | None, warnings: Iterable[str]) -> list[str]:
    """Word the renderer's warnings for the author of the scene's file."""
    is_blend = file and file.suffix.lower() == ".blend"
    return in_blender_terms(warnings) if is_blend else list(warnings)


def fail(message: str, document: Mapping[str, Any] | None = None) -> NoReturn:
    if document is not None:
        print_json(document)
    print_status(f"error: {message}")
    sys.exit(1)


def print_json(document: Mapping[str, Any]) -> None:
    print(json.dumps(document, indent=2 if sys.stdout.isatty() else None))


def print_table(rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns. Cells are never truncated, so that ids and names can be copied."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def print_fields(fields: Iterable[tuple[str, object]]) -> None:
    print_table((name, value) for name, value in fields if value not in (None, ""))


def print_saved(paths: Sequence[Path], stats: Mapping[str, Any] | None = None) -> None:
    what = f"{len(paths)} files, {paths[0]} to {paths[-1]}" if len(paths) > 1 else paths[0]
    print_status(f"Saved {what}" + (f" ({format_stats(stats)})" if stats else ""))


def format_stats(stats: Mapping[str, Any]) -> str:
    wall, cpu = format_duration(stats["render_seconds"]), format_duration(stats["cpu_seconds"])
    inherited = stats.get("inherited_paths", 0)
    if inherited is None:  # An older release's extension, whose own paths are unknown.
        return f"{wall}, {cpu} of CPU"
    paths = f"{stats['paths'] - inherited:,} {'more paths' if inherited else 'paths'}"
    return f"{paths} in {wall}, {cpu} of CPU"


def format_samples(asked: int, rendered: Mapping[str, int] | None) -> str:
    """Say how many samples the finished frames got (`min`, `max`), and how many were asked for."""
    if not rendered or rendered["min"] == rendered["max"] == asked:
        return f"{asked:,} sample{'s' * (asked > 1)}"
    counts = " to ".join(f"{count:,}" for count in sorted(set(rendered.values())))
    return f"{counts} samples, of {asked:,} asked for"


def format_duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 60 else str(timedelta(seconds=round(seconds)))


def format_local_time(stamp: str | None) -> str:
    return f"{datetime.fromisoformat(stamp).astimezone():%Y-%m-%d %H:%M:%S}" if stamp else ""
