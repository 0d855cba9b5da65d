"""One entry per person: neighbors stay apart, and a second pass adds no entries."""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

import warmtrace
from benchmarks.harness import Table, format_percent, get_cache_directory, get_data_directory
from warmtrace.core import boxes
from warmtrace.core.detections import Track
from warmtrace.core.frame import Frame, FramePair
from warmtrace.core.settings import Settings
from warmtrace.export.outputs import Search, write_outputs
from warmtrace.footage.source import Recording
from warmtrace.lab.evaluate.mot import MotTable, read_mot
from warmtrace.lab.labels import read_coco
from warmtrace.lab.simulate.base import SimulationFiles
from warmtrace.lab.simulate.flight import Flight
from warmtrace.lab.simulate.people import make_lying_person, make_standing_person
from warmtrace.lab.simulate.routes import look_at, make_waypoint_route
from warmtrace.lab.simulate.subtitles import EXACT, REALISTIC
from warmtrace.lab.simulate.window import Window
from warmtrace.locate.geodesy import meters_to_degrees
from warmtrace.motion.ground_estimator import GroundEstimator
from warmtrace.results.ingest.store import SearchStore
from warmtrace.storage.boxes import INTERPOLATED, iterate_boxes
from warmtrace.storage.database import Database
from warmtrace.storage.runs import list_current_run_ids

_SPACING_M = 5
_PASS_S = 6


def run(quick: bool) -> Iterator[Table]:
    yield measure_neighbors(2 if quick else 16)
    yield measure_two_passes(8 if quick else 40, range(1 if quick else 2))


def measure_neighbors(flight_count: int) -> Table:
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for seed in range(flight_count):
        flight = _build_flight(seed)
        for case, shift_m in (("Random", 0), ("Random, plus the people's spacing", _SPACING_M)):
            totals[case] += _search_passes(flight, shift_m)
    columns = ["People", "Merged away", "Seen twice", "Of those: one entry", "Linked", "Unlinked"]
    rows = [[case, *(counts[column] for column in columns)] for case, counts in totals.items()]
    note = (
        f"{flight_count} flights, 8 people each, oblique or nadir. Each pass has its own "
        "telemetry bias and misses a third of the people. The tracks are the true boxes."
    )
    return Table("People 5 m apart (simulated)", ["Bias", *columns], rows, note)


def _build_flight(seed: int) -> Flight:
    pitch = (-90, -70, -52)[seed % 3]
    legs = ((0, -18, 0), (_PASS_S - 0.5, 18, 0), (_PASS_S + 0.5, 18, 180), (2 * _PASS_S, -18, 180))
    route = make_waypoint_route(
        *((s, look_at(yaw / 30 - 3, y, yaw, 50, pitch)) for s, y, yaw in legs)
    )
    positions = [
        (_SPACING_M * (column - 1.5), _SPACING_M * row) for column in range(4) for row in (0, 1)
    ]
    people = tuple(
        (make_lying_person, make_standing_person)[index % 3 % 2](*position)
        for index, position in enumerate(positions)
    )
    return Flight(route, people, 2 * _PASS_S, visible=None, seed=seed)


def _search_passes(flight: Flight, shift_m: float) -> Counter[str]:
    flight_truth = _render_passes(flight)
    rng = np.random.default_rng((flight.seed, shift_m))
    with (
        tempfile.TemporaryDirectory() as directory,
        SearchStore.open(directory, Settings()) as store,
    ):
        for leg in (0, 1):
            biased = replace(flight, telemetry=REALISTIC, seed=1000 + 2 * flight.seed + leg)
            missed = rng.random(len(flight.people) + 1) < 1 / 3
            recorder = store.begin_run(Recording(f"{leg}", flight.source("thermal")), f"{leg}")
            estimator = GroundEstimator()
            for frame, rows in flight_truth[leg]:
                pose = biased.get_recorded_pose("thermal", frame.number)
                latitude, longitude = meters_to_degrees(
                    pose.latitude, pose.longitude, leg * shift_m, 0
                )
                frame = replace(frame, pose=replace(pose, latitude=latitude, longitude=longitude))
                tracks = [
                    Track(person_id, 0.9, "detected", tuple(box), None, ("thermal",), 0.8)
                    for person_id, box, is_visible in zip(
                        rows.ids.tolist(), rows.boxes, rows.scores, strict=True
                    )
                    if is_visible and not missed[person_id]
                ]
                recorder.add_frame(estimator.update(FramePair(frame.time_s, frame)), tracks)
            recorder.finish_run(True)
        people = write_outputs(directory).people
    counts: Counter[str] = Counter()
    entries = defaultdict(list)
    for person in people:
        counts["Merged away"] += len({track.number for track in person.tracks}) - 1
        for track in person.tracks:
            entries[track.number].append(person)
    counts["People"] = len(entries)
    for first, second in (pair for pair in entries.values() if len(pair) == 2):
        linked = "Linked" if second.id in first.linked else "Unlinked"
        counts.update(["Seen twice", "Of those: one entry" if first is second else linked])
    return counts


@lru_cache(maxsize=1)
def _render_passes(flight: Flight) -> list[list[tuple[Frame, MotTable]]]:
    """Return each pass's frames at 2 fps, with their true boxes."""
    low_rate_flight = replace(flight, thermal=replace(flight.thermal, fps=2))
    truth, frames = low_rate_flight.truth(), list(low_rate_flight.source("thermal").read_frames())
    pairs = [(replace(f, number=15 * f.number - 14), truth.select_frame(f.number)) for f in frames]
    return [pairs[: 2 * _PASS_S - 1], pairs[2 * _PASS_S + 2 :]]


def measure_two_passes(duration_s: int, seeds: range) -> Table:
    stills = read_coco(get_data_directory() / "thermal" / "hit-uav" / "val.json")
    rows = []
    for name, telemetry in (("exact", EXACT), ("biased", REALISTIC)):
        counts: Counter[str] = Counter()
        for seed in seeds:
            seed = 2 * seed + (name == "biased")
            window = Window(stills, duration_s, passes=2, telemetry=telemetry, seed=seed)
            files = SimulationFiles(get_cache_directory("merging") / f"{name}-{duration_s}-{seed}")
            if not files.positions_path.exists():
                window.write(files.directory)
            with tempfile.TemporaryDirectory() as directory:
                search = warmtrace.track(
                    thermal=files.video("thermal"), directory=Path(directory), threads=1
                )
                counts += score_entries(search, read_mot(files.get_truth_path("thermal")))
        people = counts["people"]
        rows.append(
            [
                *(name, people, format_percent(counts["listed"] / people)),
                *(format_percent(counts["likely"] / people), counts["merged away"]),
                *(counts["repeats"], counts["false"]),
                f"{(counts['likely'] + counts['repeats'] + counts['false']) / people:.2f}",
            ]
        )
    columns = ["Telemetry", "People", "Listed %", "Likely %", "Merged away"]
    columns += ["Repeated likely", "False likely", "Likely entries a person"]
    note = f"`warmtrace track` on {duration_s} s videos with subtitles, {len(seeds)} for each row."
    return Table("A window flown twice over hit-uav/val", columns, rows, note)


def score_entries(search: Search, truth: MotTable) -> Counter[str]:
    """A track belongs to the person it overlaps most often, if in a third of its frames."""
    votes: dict[int, Counter[int]] = defaultdict(Counter)
    with Database(search.directory) as db:
        keys = [track.key for person in search.people for track in person.tracks]
        (run_id,) = list_current_run_ids(db)
        for frame, track, *box, state in iterate_boxes(db, run_id, "thermal", keys):
            if state == INTERPOLATED:
                continue
            frame_truth = truth.select_frame(frame)
            ious = np.append(boxes.compute_iou(np.array([box]), frame_truth.boxes)[0], 0.25)
            votes[track][int(np.append(frame_truth.ids, 0)[ious.argmax()])] += 1

    def find_truth_id(key: int) -> int:
        hits = [(count, person_id) for person_id, count in votes[key].items() if person_id]
        return max(hits)[1] if hits and max(hits)[0] >= votes[key].total() / 3 else 0

    expected = set(truth.ids[truth.scores > 0].tolist())
    listed, likely, contained = set(), Counter(), set()
    for person in search.people:
        truth_ids = [
            person_id for track in person.tracks if (person_id := find_truth_id(track.key))
        ]
        contained.update(truth_ids)
        listed.update(truth_ids[:1])
        if person.tier == "likely":
            likely[truth_ids[0] if truth_ids else 0] += 1
    return Counter(
        {
            "people": len(expected),
            "listed": len(expected & listed),
            "likely": len(expected & set(likely)),
            "merged away": len(expected & contained - listed),
            "repeats": sum(
                count - 1 for person_id, count in likely.items() if person_id in expected
            ),
            "false": likely[0],
        }
    )
