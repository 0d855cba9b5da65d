"""Our tracker against ByteTrack, OC-SORT and BoT-SORT: HOTA on the same detections, and time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice, product

import cv2
import numpy as np

from benchmarks import footage, peer
from benchmarks.harness import Cell, Table, call_in_subprocess, format_percent, get_data_directory
from warmtrace.core.frame import Frame, FramePair
from warmtrace.core.settings import Settings
from warmtrace.core.settings.fused import FusedSettings
from warmtrace.footage.discovery.recordings import open_source
from warmtrace.lab.evaluate.mot import MotTable, read_mot
from warmtrace.lab.evaluate.tracking import score_tracks
from warmtrace.lab.simulate.flight import Flight
from warmtrace.lab.simulate.people import make_walking_person
from warmtrace.lab.simulate.routes import look_at, make_waypoint_route
from warmtrace.pipeline import Pipeline

_CLIPS = "asl-building", "asl-street-a", "asl-street-b"
_EVERY_FRAME = Settings(fused=FusedSettings(key_frame_s=0.001))
_IOU = 0.3


@dataclass(frozen=True)
class Clip:
    frames: list[Frame]
    detections: list[np.ndarray]  # for each frame, rows of box and score
    truth: MotTable

    def subsample_frames(self, step: int) -> Clip:
        frames = [replace(frame, number=n) for n, frame in enumerate(self.frames[::step], 1)]
        return Clip(frames, self.detections[::step], self.truth.subsample_frames(step))

    @property
    def fps(self) -> float:
        return (len(self.frames) - 1) / (self.frames[-1].time_s - self.frames[0].time_s)

    def run_tracker(self, settings: Settings, use_stored: bool = True) -> tuple[MotTable, Pipeline]:
        """Run our tracker on the stored detections, or with its own networks."""
        reports: list = []

        def get_stored_detections(_: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return self.detections[len(reports)][:, :4], self.detections[len(reports)][:, 4]

        pipeline = Pipeline(settings, detector=get_stored_detections if use_stored else None)
        for frame in self.frames:
            reports.append((frame.number, pipeline.process_pair(FramePair(frame.time_s, frame))))
        return MotTable.from_tracks([*reports, (0, pipeline.finish())], "thermal"), pipeline


def run(quick: bool) -> Iterator[Table]:
    cv2.setNumThreads(1)
    clips = [_load_clip(name, 30 if quick else None) for name in _CLIPS]
    tunings = [(0.4, 0.3)] if quick else list(product((0.25, 0.35, 0.45, 0.6), (0.1, 0.6)))
    for step, rate in (1, "full frame rate"), (3, "a third of the frame rate"):
        yield _compare_accuracy(rate, [clip.subsample_frames(step) for clip in clips], tunings)
    yield _compare_time(0.5 if quick else 4)


def _load_clip(name: str, max_frame_count: int | None) -> Clip:
    directory, pipeline = get_data_directory() / "clips" / name, Pipeline()
    frames = list(
        islice(open_source(directory / "thermal.mp4", "thermal").read_frames(), max_frame_count)
    )
    detections = (
        pipeline.detect_pair(FramePair(frame.time_s, frame))["thermal"] for frame in frames
    )
    truth = read_mot(directory / "gt.txt")
    return Clip(
        frames, [np.c_[f.boxes, f.scores] for f in detections], truth[truth.frames <= len(frames)]
    )


def _compare_accuracy(rate: str, clips: list[Clip], tunings: list[tuple[float, float]]) -> Table:
    truth = _concatenate_clips([clip.truth for clip in clips])
    tracks = {
        "Ours, same detections on every frame": [c.run_tracker(_EVERY_FRAME)[0] for c in clips],
        "Ours, same detections on key frames": [c.run_tracker(Settings())[0] for c in clips],
        "Ours, default settings and own network": [
            c.run_tracker(Settings(), False)[0] for c in clips
        ],
    }
    peer_inputs = [([frame.color for frame in c.frames], c.detections, c.fps) for c in clips]
    peer_result = peer.call_in_peer_environment(
        "tracking:track_clips", peer_inputs, [None, *tunings]
    )
    for name in dict.fromkeys(name for name, _ in peer_result):
        tracks[f"{name}, defaults"] = [
            MotTable.from_array(table) for table in peer_result[name, None]
        ]
        tracks[f"{name}, tuned"] = _select_best_tuning(
            [peer_result[name, t] for t in tunings], clips, truth
        )
    rows: list[list[Cell]] = []
    for name, each in tracks.items():
        scores = [score_tracks(c.truth, r, _IOU) for c, r in zip(clips, each, strict=True)]
        scores.append(score_tracks(truth, _concatenate_clips(each), _IOU))
        rows.append(
            [name, *(f"{format_percent(s.hota)} / {format_percent(s.idf1)}" for s in scores)]
        )
    note = (
        f"HOTA / IDF1 at IoU {_IOU}. Tuned: the best of {len(tunings)} settings on these "
        "very clips, with gaps bridged and short or low-score tracks dropped afterwards."
    )
    return Table(f"Trackers at {rate}", ["Tracker", *_CLIPS, "All"], rows, note)


def _select_best_tuning(
    candidates: list[list[np.ndarray]], clips: list[Clip], truth: MotTable
) -> list[MotTable]:
    """Return the tracks of the best setting, with its best minimum track score."""

    def postprocess(tables: list[np.ndarray], min_score: float) -> list[MotTable]:
        return [
            _postprocess_tracks(table, clip, min_score)
            for table, clip in zip(tables, clips, strict=True)
        ]

    def compute_hota(tracks: list[MotTable]) -> float:
        return score_tracks(truth, _concatenate_clips(tracks)).hota

    tables = max(candidates, key=lambda tables: compute_hota(postprocess(tables, 0.45)))
    return max(
        (postprocess(tables, min_score) for min_score in (0, 0.45, 0.6, 0.7)), key=compute_hota
    )


def _postprocess_tracks(table: np.ndarray, clip: Clip, min_score: float) -> MotTable:
    """As in our output: interpolate gaps of up to 1 s, and drop low-score tracks."""
    kept = [np.zeros((0, 7))]
    for id_ in np.unique(table[:, 1]):
        rows = table[table[:, 1] == id_]
        if len(rows) >= max(0.25 * clip.fps, 2) and rows[:, 6].max() >= min_score:
            for part in np.split(rows, np.flatnonzero(np.diff(rows[:, 0]) > clip.fps) + 1):
                frames = np.arange(part[0, 0], part[-1, 0] + 1)
                filled = [np.interp(frames, part[:, 0], column) for column in part.T[1:]]
                kept.append(np.column_stack([frames, *filled]))
    return MotTable.from_array(np.vstack(kept))


def _concatenate_clips(parts: list[MotTable]) -> MotTable:
    """Clips end to end with their ids kept apart, which pools their scores as trackeval does."""
    tables = [
        np.c_[rows.frames + 10**6 * index, rows.ids + 10**6 * index, rows.boxes, rows.scores]
        for index, rows in enumerate(parts)
    ]
    return MotTable.from_array(np.vstack(tables))


def _compare_time(seconds: float) -> Table:
    rows: list[list[Cell]] = []
    for people in 10, 100:
        clip = _simulate_crowd(people, seconds)
        images = [frame.grey for frame in clip.frames]
        peer_result = peer.call_in_peer_environment(
            "timing:botsort", images, clip.detections, cores=1
        ).wall_ms
        for name in "every frame", "key frames":
            stages = call_in_subprocess(
                f"{__name__}:measure_stages", clip, name == "every frame", cores=1
            )
            own_ms = stages["motion"] + stages["associate"]
            rows.append([people, name, own_ms, stages["follow"], peer_result, peer_result / own_ms])
    columns = [
        "People in view",
        "We detect on",
        "Motion + association, ms",
        "Template matching, ms",
    ]
    note = (
        "Simulated 640x512, true boxes as detections, one core. BoT-SORT is given every frame's; "
        "it has no template matching, which the ratio excludes."
    )
    return Table("Tracking time", [*columns, "BoT-SORT, ms", "Times faster"], rows, note)


def _simulate_crowd(people: int, seconds: float) -> Clip:
    rng = np.random.default_rng(0)
    starts = rng.uniform((-16, -10), (16, 16), (people, 2))
    ends = starts + rng.normal(0, 0.8 * seconds, starts.shape)
    crowd = tuple(
        make_walking_person((0, *a), (seconds, *b)) for a, b in zip(starts, ends, strict=True)
    )
    route = make_waypoint_route((0, look_at(-2, -2, -6)), (4, look_at(2, 4, 6)))
    flight = Flight(route, crowd, seconds, visible=None, telemetry=None)
    frames, truth = list(flight.source("thermal").read_frames()), flight.truth()
    return Clip(frames, footage.get_ground_truth_boxes(truth, len(frames)), truth)


def measure_stages(clip: Clip, every_frame: bool) -> dict[str, float]:
    """Return each stage's milliseconds per frame."""
    cv2.setNumThreads(1)
    settings = _EVERY_FRAME if every_frame else Settings()
    clip.subsample_frames(3).run_tracker(settings)  # the peer is warmed too
    seconds = clip.run_tracker(settings)[1].timer.seconds
    return {stage: 1000 * total_s / len(clip.frames) for stage, total_s in seconds.items()}
