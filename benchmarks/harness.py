"""Shared by all benchmarks: tables, the data directory, a cache, and timing of commands."""

import json
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
Cell = str | int | float

# Linux counts a parent's memory in its child's peak, so a small process launches the command.
_LAUNCHER = """
import json, os, sys, time
if int(sys.argv[2]) and sys.platform == "linux":
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(sys.argv[2])])
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[3], sys.argv[3:], os.environ), 0)
peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
with open(sys.argv[1], "w") as file:
    json.dump([time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak / 1e6], file)
sys.exit(os.waitstatus_to_exitcode(status))
"""
_CALLER = """
import pathlib, pickle, pkgutil, sys
path = pathlib.Path(sys.argv[2])
path.write_bytes(pickle.dumps(pkgutil.resolve_name(sys.argv[1])(*pickle.loads(path.read_bytes()))))
"""


class BenchmarkSkipped(Exception):
    """This benchmark cannot run here. The message gives the remedy."""


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""

    def to_markdown(self) -> str:
        lines = [self.columns, ["---"] * len(self.columns), *self.rows]
        body = "\n".join(f"| {' | '.join(map(_format_cell, line))} |" for line in lines)
        return "\n\n".join(part for part in (f"### {self.title}", body, self.note) if part) + "\n"


def _format_cell(cell: Cell) -> str:
    if isinstance(cell, float):
        return f"{cell:,.0f}" if abs(cell) >= 100 else f"{cell:#.3g}".rstrip(".")
    return str(cell)


def format_percent(fraction: float) -> str:
    return f"{100 * fraction:.1f}"


def get_data_directory() -> Path:
    directory = Path(os.environ.get("WARMTRACE_DATA", ROOT.parent / "shared" / "data"))
    if not directory.is_dir():
        raise BenchmarkSkipped("no real data: set WARMTRACE_DATA")
    return directory


def get_cache_directory(name: str, fill: Callable[[Path], object] | None = None) -> Path:
    """A directory that persists between runs. `fill` is called until it has once completed."""
    directory = ROOT / "benchmarks" / ".cache" / name
    if not directory.exists():
        partial_directory = directory.with_name(f"{directory.name}.partial")
        shutil.rmtree(partial_directory, ignore_errors=True)
        partial_directory.mkdir(parents=True)
        if fill:
            fill(partial_directory)
        partial_directory.rename(directory)
    return directory


@contextmanager
def open_temporary_paths() -> Iterator[Iterator[Path]]:
    """An endless supply of unused paths, which are deleted on exit."""
    with tempfile.TemporaryDirectory() as directory:
        yield (Path(directory, str(index)) for index in count())


@dataclass(frozen=True)
class Measurement:
    wall_s: float
    cpu_s: float
    peak_mb: float
    stdout: str


def measure_command(
    command: Sequence[object], env: dict[str, str] | None = None, cores: int | None = None
) -> Measurement:
    """Run a command, which must succeed. On Linux, `cores` limits its CPU affinity."""
    arguments = list(map(str, command))
    with tempfile.NamedTemporaryFile() as usage:
        result = subprocess.run(
            [sys.executable, "-S", "-c", _LAUNCHER, usage.name, str(cores or 0), *arguments],
            capture_output=True,
            text=True,
            cwd=ROOT,
            env=os.environ | (env or {}),
        )
        if result.returncode:
            raise RuntimeError(f"{' '.join(arguments)} failed:\n{result.stderr[-3000:]}")
        wall_s, cpu_s, peak_mb = json.load(usage)
    return Measurement(wall_s, cpu_s, peak_mb, result.stdout)


def measure_warmtrace(*arguments: object, cores: int | None = None) -> Measurement:
    return measure_command([sys.executable, "-m", "warmtrace", *arguments], cores=cores)


def call_in_subprocess(
    function: str, *arguments: object, python: object = sys.executable, cores: int | None = None
) -> Any:
    """The result of a function, named as "module:function", in a fresh process."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "call.pickle")
        path.write_bytes(pickle.dumps(arguments))
        measure_command([python, "-c", _CALLER, function, path], cores=cores)
        return pickle.loads(path.read_bytes())


@dataclass(frozen=True)
class Cost:
    """Time per frame or image."""

    wall_ms: float
    cpu_ms: float

    @classmethod
    def from_measurement(cls, run: Measurement, frame_count: int) -> Cost:
        return cls(1000 * run.wall_s / frame_count, 1000 * run.cpu_s / frame_count)


def measure_cost(function: Callable[[], int]) -> Cost:
    """`function` returns the number of frames that it processed."""
    wall_s, cpu_s = time.perf_counter(), time.process_time()
    to_ms = 1000 / function()
    return Cost((time.perf_counter() - wall_s) * to_ms, (time.process_time() - cpu_s) * to_ms)
