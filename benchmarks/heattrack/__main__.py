"""Run selected parts of the `heattrack` benchmark."""

from benchmarks.heattrack import PARTS
from benchmarks.replication import run_parts

run_parts("benchmarks.heattrack", PARTS)
