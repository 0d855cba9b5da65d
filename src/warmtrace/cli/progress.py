"""Printing progress, skipped files, warnings and errors."""

import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING, Self

from warmtrace.search.progress import Progress

if TYPE_CHECKING:
    import rich.progress

_TERMINAL_INTERVAL_S = 0.25
_LOG_INTERVAL_S = 10.0
_MAX_SKIPPED_NAMES = 5


class ProgressBar(Progress):
    """Draws a bar if stderr is a terminal, and otherwise prints a line periodically."""

    def __init__(self, unit: str = "frames") -> None:
        self._unit = unit
        self._total_count: int | None = None
        self._completed_count = 0
        self._start_time_s = self._update_time_s = time.monotonic()
        self._bar: rich.progress.Progress | None = None

    def start(self, frames: int | None) -> None:
        self._total_count, self._completed_count, self._start_time_s = frames, 0, time.monotonic()

    def advance(self, frames: int) -> None:
        self._completed_count += frames
        now_s, is_terminal = time.monotonic(), sys.stderr.isatty()
        if now_s - self._update_time_s < (_TERMINAL_INTERVAL_S if is_terminal else _LOG_INTERVAL_S):
            return
        self._update_time_s = now_s
        rate = self._completed_count / max(now_s - self._start_time_s, 1e-9)
        status = f"{self._completed_count} {self._unit}, {rate:.1f} a second"
        if self._total_count and rate:
            remaining_s = max(self._total_count - self._completed_count, 0) / rate
            minutes, seconds = divmod(round(remaining_s), 60)
            status += f", {minutes}:{seconds:02} left"
        if is_terminal:
            self._draw_bar(status)
        else:
            self.note(status)

    def note(self, text: str) -> None:
        print(text, file=sys.stderr)

    def _draw_bar(self, status: str) -> None:
        if self._bar is None:
            from rich import progress
            from rich.console import Console

            columns = (progress.BarColumn(), progress.TaskProgressColumn(), "{task.description}")
            self._bar = progress.Progress(
                *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
            )
            self._bar.add_task(status)
            self._bar.start()
        self._bar.update(
            self._bar.task_ids[0],
            total=self._total_count,
            completed=self._completed_count,
            description=status,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.stop()


def format_skipped_files(files: Sequence[Mapping[str, str]]) -> list[str]:
    """Return a heading and one line for each reason, with the first few file names."""
    names_by_reason: dict[str, list[str]] = {}
    for file in files:
        names_by_reason.setdefault(file["reason"], []).append(PurePath(file["path"]).name)
    lines = ["Skipped:"] if files else []
    for reason, names in names_by_reason.items():
        hidden_count = len(names) - _MAX_SKIPPED_NAMES
        more = f" and {hidden_count} more" if hidden_count > 0 else ""
        lines.append(f"  {', '.join(names[:_MAX_SKIPPED_NAMES])}{more}: {reason}")
    return lines


def report_problems(warnings: Iterable[str], errors: Iterable[str]) -> None:
    """Print `warnings` and `errors`, and exit with status 1 if there is an error."""
    for text in warnings:
        print(f"warning: {text}", file=sys.stderr)
    if lines := [f"error: {text}" for text in errors]:
        sys.exit("\n".join(lines))
