"""The experiments of Kümmerle et al., and their system's speed against stock OpenCV."""

from collections.abc import Iterator

from benchmarks.harness import Table
from benchmarks.replication import make_part_tables

PARTS = ("stages", "sampling", "objectness", "following", "ablation", "speed")


def run(quick: bool) -> Iterator[Table]:
    yield from make_part_tables(__name__, PARTS, quick)
