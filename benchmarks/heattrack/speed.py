"""CPU time of HeatTrack's stages, against the thesis's times and stock OpenCV."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np

from benchmarks.harness import Table
from benchmarks.heattrack import clips, stock
from benchmarks.heattrack.clips import TargetClip
from benchmarks.heattrack.tracking import create_method
from warmtrace.core.frame import FramePair
from warmtrace.core.rig import Rig
from warmtrace.core.settings.heattrack import HeatTrackSettings
from warmtrace.methods.common.model_files import read_model
from warmtrace.methods.heattrack import BUNDLED_MODEL_DIRECTORY
from warmtrace.methods.heattrack.detector import CASCADE_MODEL, GuidedDetector
from warmtrace.methods.heattrack.hog_match import estimate_shift
from warmtrace.methods.heattrack.keypoint_motion import MotionChain
from warmtrace.methods.heattrack.lbp import PERSON_HEIGHT_PX, WINDOW_SIZE, Cascade
from warmtrace.methods.heattrack.segmenters import LEVELS_PER_OCTAVE
from warmtrace.methods.heattrack.visible_trackers import create_tracker

type Stage = Callable[[FramePair], object]
_DEFAULTS = HeatTrackSettings()


def make_tables(quick: bool) -> Iterator[Table]:
    count = 3 if quick else 8
    simulated = _remove_poses(clips.simulate_clip("crossing", count / 15))
    real = clips.load_shaken_aftertree(count)
    rig = Rig(np.diag([2.0, 2, 1]))
    traffic = [replace(pair, rig=rig) for pair in clips.sample_pairs("vtuav-traffic", 30, 2)]
    inputs = {
        "simulated, 1280x960": simulated.pairs,
        f"{clips.AFTERTREE}, 630x460": real.pairs,
        "vtuav-traffic, 1920x1080": traffic,
    }
    search_ms = {
        name: _time_searches(pairs) for name, pairs in list(inputs.items())[: 2 if quick else None]
    }
    yield Table(
        "heattrack: guided against full-frame search, CPU ms",
        ["Pairs", "Segmenter", "DPM in regions", "DPM, full frame", "Speedup"],
        [[name, *ms, ms[2] / (ms[0] + ms[1])] for name, ms in search_ms.items()],
    )

    rows = []
    for clip in simulated, real:
        method = create_method(start_boxes=(tuple(clip.start_boxes[0]),))
        ours_ms = _time_stage(method.update, clip.pairs)
        stages = (
            stock.SiftMotion().estimate_step,
            _create_stock_cascade(),
            _create_tracker_stage("mil", clip),
        )
        stock_ms = [_time_stage(stage, clip.pairs) for stage in stages]
        rows.append([clip.name, ours_ms, *stock_ms, sum(stock_ms) / ours_ms])
    yield Table(
        "heattrack: a tracked frame against stock OpenCV, CPU ms",
        ["Clip", "Ours", "SIFT + RANSAC", "CascadeClassifier", "MIL", "Speedup"],
        rows,
        "`CascadeClassifier` runs our cascade. It cannot accumulate across stages, so each stage "
        "repeats the earlier stumps.",
    )
    yield _tabulate_stages(simulated, *search_ms["simulated, 1280x960"])


def _tabulate_stages(
    clip: TargetClip, lbp_ms: float, guided_ms: float, full_frame_ms: float
) -> Table:
    pairs, chain, box = clip.pairs, MotionChain(_DEFAULTS.key_points), clip.start_boxes[0]

    def time_segmenter(name: str) -> float:
        detector = GuidedDetector(replace(_DEFAULTS, segmenter=name))
        return _time_stage(lambda pair: detector.segment_thermal(pair.thermal), pairs[:3])

    matching_ms = _time_stage(
        lambda p: estimate_shift(p.thermal.grey, p.visible.grey, p.rig, box), pairs
    )
    motion_ms = _time_stage(
        lambda p: chain.estimate_step(p.time_s, {"visible": p.visible.grey}, None), pairs
    )
    rows = [
        ("Threshold", 3, time_segmenter("threshold")),
        ("HOG segmenter", 482, time_segmenter("hog")),
        ("LBP segmenter", 63, lbp_ms),
        ("DPM, full frame", 2456, full_frame_ms),
        ("DPM, in regions", 238, guided_ms),
        ("HOG matching", 30, matching_ms),
        ("Homography", 74, motion_ms),
        *(
            (label, thesis_ms, _time_stage(_create_tracker_stage(label.lower(), clip), pairs))
            for label, thesis_ms in (("Struck", 26), ("MIL", 136), ("TLD", 43))
        ),
    ]
    note = "Simulated frames of the thesis's sizes. Its times are from a 2.5 GHz Core i5."
    return Table("heattrack: CPU ms per stage", ["Stage", "Thesis", "Ours"], rows, note)


def _time_stage(stage: Stage, pairs: Sequence[FramePair]) -> float:
    """Return CPU ms per pair. The first pair is the warm-up."""
    stage(pairs[0])
    start_s = time.process_time()
    for pair in pairs[1:]:
        stage(pair)
    return 1000 * (time.process_time() - start_s) / (len(pairs) - 1)


def _time_searches(pairs: Sequence[FramePair]) -> tuple[float, float, float]:
    detector = GuidedDetector(_DEFAULTS)
    regions = {pair: detector.segment_thermal(pair.thermal) for pair in pairs}
    return (
        _time_stage(lambda pair: detector.segment_thermal(pair.thermal), pairs),
        _time_stage(
            lambda pair: detector.confirm_regions(pair.visible, pair.rig, regions[pair]), pairs
        ),
        _time_stage(lambda pair: detector.search_full_frame(pair.visible), pairs[:2]),
    )


def _create_tracker_stage(name: str, clip: TargetClip) -> Stage:
    tracker = create_tracker(
        name, clip.pairs[0].visible.grey, clip.truth[0], _DEFAULTS.tracker_height_px
    )
    truth = dict(zip(clip.pairs, clip.truth, strict=True))

    def track_pair(pair: FramePair) -> None:
        if (box := tracker.locate_target(pair.visible.grey, truth[pair])) is not None:
            tracker.update_model(pair.visible.grey, box)

    return track_pair


def _create_stock_cascade() -> Stage:
    """It covers the same heights as ours, which requires upscaling the image."""
    cascade = stock.convert_cascade(read_model(Cascade, BUNDLED_MODEL_DIRECTORY / CASCADE_MODEL))
    scale, step = PERSON_HEIGHT_PX / _DEFAULTS.min_thermal_px, 2 ** (1 / LEVELS_PER_OCTAVE)
    max_side = int(_DEFAULTS.max_thermal_px * scale * WINDOW_SIZE[1] / PERSON_HEIGHT_PX)
    return lambda pair: cascade.detectMultiScale(
        cv2.resize(pair.thermal.grey, None, fx=scale, fy=scale), step, 1, maxSize=(max_side,) * 2
    )


def _remove_poses(clip: TargetClip) -> TargetClip:
    """Without a pose, ours and stock OpenCV search the same heights."""
    pairs = [
        replace(
            pair, thermal=replace(pair.thermal, pose=None), visible=replace(pair.visible, pose=None)
        )
        for pair in clip.pairs
    ]
    return replace(clip, pairs=pairs)
