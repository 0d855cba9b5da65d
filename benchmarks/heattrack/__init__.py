"""The experiments of Flynn's thesis on our data, and HeatTrack's speed against stock OpenCV."""

from collections.abc import Iterator

from benchmarks.harness import Table
from benchmarks.replication import make_part_tables

PARTS = (
    "detection",
    "classifiers",
    "matching",
    "drift",
    "tracking",
    "robustness",
    "search",
    "speed",
)


def run(quick: bool) -> Iterator[Table]:
    yield from make_part_tables(__name__, PARTS, quick)
