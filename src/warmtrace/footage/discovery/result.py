"""The outcome of discovery: recordings, and an account of every other file."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from warmtrace.footage.failures import describe_failure
from warmtrace.footage.source import Recording


@dataclass(frozen=True)
class SkippedFile:
    path: Path
    message: str  # names `path`
    is_error: bool  # footage or telemetry may have been lost, so the exit status is 1

    @property
    def reason(self) -> str:
        return self.message.removeprefix(f"{self.path}: ")


@dataclass
class DiscoveryResult:
    recordings: list[Recording] = field(default_factory=list)
    used_paths: set[Path] = field(default_factory=set)  # footage, telemetry and directories
    _skipped: dict[Path, SkippedFile] = field(default_factory=dict)

    @property
    def skipped(self) -> list[SkippedFile]:
        """A file that one input skipped and another used is left out, unless it had an error."""
        files = self._skipped.values()
        return [file for file in files if file.is_error or file.path not in self.used_paths]

    @property
    def errors(self) -> list[str]:
        return [file.message for file in self._skipped.values() if file.is_error]

    def skip_file(self, path: Path, reason: str) -> None:
        self._skipped.setdefault(path, SkippedFile(path, f"{path}: {reason}", is_error=False))

    def dismiss_file(self, path: Path, reason: str) -> None:
        """Skip a file that was in use, and withdraw any error that it had."""
        self.used_paths.discard(path)
        self._skipped.pop(path, None)
        self.skip_file(path, reason)

    def reject_file(self, path: Path, reason: str) -> None:
        self._skipped[path] = SkippedFile(path, f"{path}: {reason}", is_error=True)

    @contextmanager
    def catch_errors(self, path: Path) -> Iterator[None]:
        """Record any exception as an error of `path`, so that discovery continues."""
        try:
            yield
        except Exception as error:
            self._skipped[path] = SkippedFile(path, describe_failure(path, error), is_error=True)
