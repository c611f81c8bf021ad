"""Progress on standard error: a live bar in a terminal or a notebook, occasional lines in a log."""

import sys
import time
from datetime import timedelta
from types import TracebackType
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from rich.live import Live
    from rich.table import Table

_SECONDS_BETWEEN_LINES = 10.0
_SECONDS_BETWEEN_REDRAWS = 0.1


def printable(text: object) -> str:
    """Escape control characters, with which another user's job name could control the terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in str(text))


class ProgressDisplay:
    """A progress bar. With `enabled` None, it shows only in a terminal or a notebook."""

    def __init__(self, enabled: bool | None) -> None:
        self._in_notebook = "ipykernel" in sys.modules
        self._in_terminal = bool(sys.stderr and sys.stderr.isatty())
        self.is_shown = self._in_terminal or self._in_notebook if enabled is None else enabled
        self._state: tuple[str, float, float | None, str] | None = None
        self._started = self._drawn = time.monotonic()
        self._live: Live | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: object, traceback: TracebackType | None
    ) -> None:
        if self._live:
            self._live.stop()
        elif self._state and (self._in_notebook or not kind):
            self._print("\n")

    def show(self, label: str, fraction: float, eta: float | None = None, note: str = "") -> None:
        if not self.is_shown:
            return
        self._state = label, fraction, eta, note
        since = time.monotonic() - self._drawn
        if self._in_terminal:
            self._live = self._live or self._start_live()
        elif since > (_SECONDS_BETWEEN_REDRAWS if self._in_notebook else _SECONDS_BETWEEN_LINES):
            self._print("" if self._in_notebook else "\n")

    def note(self, text: str) -> None:
        """Change only the note beside the bar."""
        if self._state:
            self.show(*self._state[:3], text)

    def _start_live(self) -> "Live":
        from rich.console import Console
        from rich.live import Live

        live = Live(console=Console(stderr=True), get_renderable=self._row, redirect_stdout=False)
        live.start(refresh=True)
        return live

    def _print(self, end: str) -> None:
        from rich.console import Console

        console = Console(stderr=True, force_jupyter=False, width=120)
        with console.capture() as capture:
            console.print(self._row())
        line = capture.get().rstrip()
        print(f"\r{line:120}" if self._in_notebook else line, end=end, file=sys.stderr, flush=True)
        self._drawn = time.monotonic()

    def _row(self) -> "Table":
        from rich.progress_bar import ProgressBar
        from rich.table import Column, Table
        from rich.text import Text

        assert self._state
        label, fraction, eta, note = self._state
        if fraction >= 1:
            clock = f"in {timedelta(seconds=round(time.monotonic() - self._started))}"
        else:
            clock = "" if eta is None else f"{timedelta(seconds=round(eta))} left"
        name = Text(printable(label), "bold")
        name.truncate(30, overflow="ellipsis")
        row = Table.grid(*(Column(no_wrap=True) for _ in range(3)), Column(), padding=(0, 1))
        row.add_row(
            name,
            ProgressBar(total=1, completed=fraction, width=24),
            Text(f"{int(100 * fraction):3}% {clock}"),
            Text(printable(note), "dim"),
        )
        return row
