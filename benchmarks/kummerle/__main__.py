"""Run selected parts of the `kummerle` benchmark."""

from benchmarks.kummerle import PARTS
from benchmarks.replication import run_parts

run_parts("benchmarks.kummerle", PARTS)
