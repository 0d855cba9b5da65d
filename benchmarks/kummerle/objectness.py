"""The paper's figure 8: adaptive against fixed BING, by its equations 3 and 4."""

from collections.abc import Iterator

import numpy as np

from benchmarks.harness import Table
from benchmarks.kummerle import clips
from benchmarks.replication import Clip, Panel, save_plot
from warmtrace.core import boxes
from warmtrace.core.settings.kummerle import KummerleSettings
from warmtrace.core.types import Array
from warmtrace.methods.kummerle.adaptive_bing import BING_MODEL, CANDIDATE_COUNT, AdaptiveBing

_VARIANTS = {
    "fixed": KummerleSettings(learning_rate=0),
    "adaptive": KummerleSettings(),
    "adaptive, both cameras": KummerleSettings(visible_objectness=True),
}
_MIN_IOU = 0.8
_BIN_S, _PLOTTED_S = 0.5, 10


def make_tables(quick: bool) -> Iterator[Table]:
    asl, paired = clips.load_asl_clips(quick), clips.load_paired_clips(quick)
    scores = {
        (clip.name, variant): _score_ranks(clip, settings)
        for clip in asl + paired
        for variant, settings in _VARIANTS.items()
        if clip in paired or not settings.visible_objectness
    }
    panels = []
    for title, group in ("ASL clips", asl), (paired[0].name, paired[:1]):
        lines = {
            variant: _average_by_age(np.vstack([scores[clip.name, variant] for clip in group]))
            for variant in _VARIANTS
            if (group[0].name, variant) in scores
        }
        options = {"xlim": (0, _PLOTTED_S), "ylim": (0, 1)}
        panels.append(Panel(title, "Track age, s", "S (equation 4)", lines, options))
    save_plot("kummerle-objectness", panels, quick)
    means = {key: f"{rows[:, 1].mean():.2f}" for key, rows in scores.items()}
    yield Table(
        "kummerle: adaptive against fixed BING",
        ["Clip", *_VARIANTS],
        [
            [c.name, *(means.get((c.name, variant), "") for variant in _VARIANTS)]
            for c in asl + paired
        ],
        "The mean of equation 3 over all labeled boxes.",
    )


def _score_ranks(clip: Clip, settings: KummerleSettings) -> Array:
    """Return rows of track age and equation 3's score.

    The search is centered on the previous label: the current one would align a window with it.
    """
    inputs, scores = clips.make_bing_inputs(clip, settings.visible_objectness), []
    generic = clips.load_model(BING_MODEL)
    for id_ in np.unique(clip.truth.ids):
        rows, bing = clip.truth[clip.truth.ids == id_], AdaptiveBing(generic, settings)
        start_s, images = inputs[rows.frames[0]]
        bing.add_tracks(images, rows.boxes[:1])
        for number, previous, box in zip(rows.frames[1:], rows.boxes, rows.boxes[1:], strict=False):
            (time_s, images), size = inputs[number], boxes.get_sizes(box)
            predicted = boxes.from_centers(boxes.get_centers(previous), size)
            search = bing.propose_candidates(images, predicted[None])
            ious = boxes.compute_iou(boxes.from_centers(search.centers[0], size), box[None])[:, 0]
            is_hit = ious.max() > _MIN_IOU
            scores.append((time_s - start_s, is_hit * (1 - ious.argmax() / CANDIDATE_COUNT)))
            bing.update_filters(search, np.array([ious.argmax()]), np.array([int(is_hit)]))
            bing.update_gains(np.array([0]), images, box[None])
    return np.reshape(scores, (-1, 2))


def _average_by_age(rows: Array) -> tuple[Array, Array]:
    bins = (rows[:, 0] / _BIN_S).astype(int)
    means = np.bincount(bins, rows[:, 1]) / np.maximum(np.bincount(bins), 1)
    return (np.arange(len(means)) + 0.5) * _BIN_S, means
