"""Adaptive BING against the default method's template matching, between detections."""

from collections.abc import Iterator

import numpy as np

from benchmarks.harness import Table, format_percent
from benchmarks.kummerle import clips
from benchmarks.replication import Clip
from warmtrace.core import boxes
from warmtrace.core.settings.kummerle import KummerleSettings
from warmtrace.core.types import Array
from warmtrace.methods.kummerle.adaptive_bing import BING_MODEL, AdaptiveBing, BingInput
from warmtrace.tracking.template_matching import Template

_RESET_INTERVAL_S = 0.5
_MAX_ERROR_HEIGHTS = 0.25
_SETTINGS = KummerleSettings()


class TemplateFollower:
    def reset_box(self, images: BingInput, box: Array) -> None:
        self._template = Template.from_box(images.thermal, tuple(box.tolist()))

    def locate_center(self, images: BingInput, center: Array, size: Array):
        radius = _SETTINGS.search_heights * size[1]
        return self._template and self._template.match_center(
            images.thermal, *center.tolist(), radius
        )


class BingFollower:
    def __init__(self) -> None:
        self._bing = AdaptiveBing(clips.load_model(BING_MODEL), _SETTINGS)

    def reset_box(self, images: BingInput, box: Array) -> None:
        """The filter keeps what it has learned."""
        if len(self._bing.weights):
            self._bing.update_gains(np.array([0]), images, box[None])
            self._bing.reset_fifos(np.array([0]), images, box[None])
        else:
            self._bing.add_tracks(images, box[None])

    def locate_center(self, images: BingInput, center: Array, size: Array):
        search = self._bing.propose_candidates(images, boxes.from_centers(center, size)[None])
        ranks, match_counts = self._bing.identify_candidates(search, center[None])
        self._bing.update_filters(search, ranks, match_counts)
        return search.centers[0, ranks[0]] if match_counts[0] else None


def make_tables(quick: bool) -> Iterator[Table]:
    thermal_only = [*clips.load_asl_clips(quick), clips.make_window_clip("hit-uav", quick)]
    rows = []
    for clip in thermal_only + clips.load_paired_clips(quick):
        variants = [(TemplateFollower, False), (BingFollower, False), (BingFollower, True)]
        cells = [
            _measure_follower(clip, *variant)
            for variant in variants[: 2 if clip in thermal_only else 3]
        ]
        rows.append([clip.name, *cells, ""][:4])
    yield Table(
        "kummerle: following between detections, correct % / wrong %",
        ["Clip", "Template", "Adaptive BING", "BING, both cameras"],
        rows,
        f"Each is reset to the label every {_RESET_INTERVAL_S} s, with the same search radius. "
        f"Correct is within {_MAX_ERROR_HEIGHTS} box heights; the remainder gave no match.",
    )


def _measure_follower(clip: Clip, follower_type: type, use_visible: bool) -> str:
    inputs, errors = clips.make_bing_inputs(clip, use_visible), []
    for id_ in np.unique(clip.truth.ids):
        rows = clip.truth[(clip.truth.ids == id_) & (clip.truth.scores > 0)]
        follower, reset_s, previous_number = follower_type(), -np.inf, -1
        for number, box in zip(rows.frames, rows.boxes, strict=True):
            (time_s, images), expected = inputs[number], boxes.get_centers(box)
            if time_s - reset_s >= _RESET_INTERVAL_S - 1e-3 or number > previous_number + 1:
                follower.reset_box(images, box)
                reset_s, center, size = time_s, expected, boxes.get_sizes(box)
            elif (located := follower.locate_center(images, center, size)) is None:
                errors.append(np.nan)
            else:
                center = np.array(located)
                errors.append(np.hypot(*center - expected) / size[1])
            previous_number = number
    outcomes = np.less_equal(errors, _MAX_ERROR_HEIGHTS), np.greater(errors, _MAX_ERROR_HEIGHTS)
    return " / ".join(format_percent(outcome.mean()) for outcome in outcomes)
