"""The cost of ground measurement and POD in `track`, and of coverage maps at two sizes."""

import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import numpy as np
import shapely

import warmtrace
from benchmarks.harness import Table, format_percent, get_cache_directory, get_data_directory
from warmtrace.lab.labels import read_coco
from warmtrace.lab.simulate.scenes import survey
from warmtrace.lab.simulate.window import Window
from warmtrace.motion.ground_estimator import GroundEstimator
from warmtrace.results import search
from warmtrace.results.coverage import Coverage, build_coverage
from warmtrace.results.ingest.coverage_recorder import CoverageRecorder
from warmtrace.results.merging import clustering
from warmtrace.results.segments.statistics import measure_segments
from warmtrace.storage.footprints import Footprint
from warmtrace.storage.segments import Segment

_SITE = Coverage((46.5, 8.3))
_LANE_LENGTH_M, _LANE_SPACING_M, _SPEED_M_S = 800, 55, 8
_TIMED_FUNCTIONS = {
    "Ground": [(GroundEstimator, "update"), (clustering, "estimate_location")],
    "POD": [
        (CoverageRecorder, "record_frame"),
        (CoverageRecorder, "write_pending"),
        (search, "read_coverage"),
        (search, "measure_segments"),
    ],
}


def measure_cost_fractions(card: Path) -> list[float]:
    """Return the fraction of `track`'s CPU time in each group of `_TIMED_FUNCTIONS`."""
    seconds: Counter[str] = Counter()

    def add_timer(function, group):
        def call_timed(*arguments):
            start_s = time.thread_time()
            result = function(*arguments)
            seconds[group] += time.thread_time() - start_s
            return result

        return call_timed

    with ExitStack() as stack, tempfile.TemporaryDirectory() as directory:
        for group, functions in _TIMED_FUNCTIONS.items():
            for owner, name in functions:
                stack.enter_context(
                    patch.object(owner, name, add_timer(getattr(owner, name), group))
                )
        start_s = time.process_time()
        warmtrace.track(card, out=directory, threads=1)
        total_s = time.process_time() - start_s
    return [seconds[group] / total_s for group in _TIMED_FUNCTIONS]


def generate_lanes(duration_s: float) -> list[Footprint]:
    """Return the footprints of a lawnmower pattern, over ground whose POD varies."""
    rng, footprints = np.random.default_rng(0), []
    outline_m = np.array([[-32, -25], [32, -25], [32, 25], [-32, 25]])

    def to_degrees(points_m):
        return shapely.get_coordinates(_SITE.shape_to_degrees(shapely.multipoints(points_m)))

    for index, time_s in enumerate(np.arange(0, duration_s, 0.5)):
        lane, flown_m = divmod(time_s * _SPEED_M_S, _LANE_LENGTH_M)
        north_m = _LANE_LENGTH_M - flown_m if lane % 2 else flown_m
        nadir_m = rng.normal((lane * _LANE_SPACING_M, north_m), 1)
        probes_m = nadir_m + rng.uniform(-25, 25, (6, 2))
        hits = rng.random(6) < 0.65 + 0.3 * np.sin(probes_m / 90).prod(axis=1)
        probes = np.column_stack([to_degrees(probes_m), hits])[: 6 * (index % 2)]
        longitude, latitude = to_degrees([nadir_m])[0]
        outline = to_degrees(nadir_m + outline_m)
        footprints.append(
            Footprint("thermal", time_s, latitude, longitude, outline, 99, "", probes)
        )
    return footprints


def measure_map_cost(duration_s: float) -> list[float]:
    footprints = generate_lanes(duration_s)
    corners_m = [(x, y) for x in range(0, 2000, 400) for y in (0, 400)]
    shapes = [_SITE.shape_to_degrees(shapely.box(x, y, x + 400, y + 400)) for x, y in corners_m]
    segments = [Segment(f"{i}", shapely.geometry.mapping(shape)) for i, shape in enumerate(shapes)]
    start_s = time.process_time()
    site = build_coverage(_SITE.origin, [footprints])
    split_s = time.process_time()
    measure_segments(segments, [site])
    return [split_s - start_s, time.process_time() - split_s]


def run(quick: bool) -> Iterator[Table]:
    durations_s = (60,) if quick else (360, 3600)
    rows = [
        [f"{duration_s // 60} min", *measure_map_cost(duration_s)] for duration_s in durations_s
    ]
    yield Table(
        "Coverage maps, CPU seconds (simulated)", ["Flight", "POD map", "10 segments"], rows
    )

    duration_s, rows = 4 if quick else 20, []
    stills = read_coco(get_data_directory() / "thermal" / "hit-uav" / "val.json")
    flights = {"thermal": Window(stills, duration_s), "two cameras": survey(duration_s, 6)}
    for name, flight in flights.items():
        card = get_cache_directory(f"coverage-{name}-{duration_s}", flight.write)
        fractions = measure_cost_fractions(card)
        rows.append([name, *map(format_percent, (*fractions, sum(fractions)))])
    yield Table("Percent of the CPU time of `track`", ["Footage", *_TIMED_FUNCTIONS, "Both"], rows)
