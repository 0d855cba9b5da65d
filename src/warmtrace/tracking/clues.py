"""Tracking color patches, and attributing those that lie on a person."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from warmtrace.core import boxes
from warmtrace.core.detections import LISTED_SCORE, Detections, Track
from warmtrace.core.frame import Frame
from warmtrace.core.homography import transform_boxes
from warmtrace.core.types import Array, Boxes
from warmtrace.detection.color_patches import ColorPatchDetector
from warmtrace.motion.optical_flow import FlowEstimator

MAX_CLUE_SCORE = 0.49  # every likely person ranks above every clue

_DETECTION_INTERVAL_S = 0.39
_MOTION_INTERVAL_S = 0.099
_TIMEOUT_S = 2.0

# Association gates, between box centers.
_GATE_SIZES = 1.0  # in the clue's longer side
_MIN_GATE_FRACTION = 0.02  # of the image's longer side
_UNMEASURED_GATE_RATE = 0.15  # the same fraction, for each second without measured motion


@dataclass(frozen=True)
class ColorMatch:
    color: str
    score: float  # the patch's, from 0 to 1


@dataclass
class _Clue:
    id: int
    color: str
    box: Array  # predicted, in the last frame whose motion was measured
    detected_box: Array
    detected_s: float
    best_score: float
    unmeasured_s: float = 0.0  # since its last detection


@dataclass
class ClueUpdate:
    tracks: list[Track] = field(default_factory=list)
    worn_colors: list[tuple[int, ColorMatch]] = field(default_factory=list)  # by person's track id


class ClueTracker:
    """Reports clues on key frames only. Their ids are taken from `ids`."""

    def __init__(self, colors: tuple[str, ...], ids: Iterator[int]) -> None:
        self._detector = ColorPatchDetector(colors)
        self._ids = ids
        self._flow = FlowEstimator()
        self._clues: list[_Clue] = []
        self._detection_s = self._motion_s = -math.inf

    def update(self, time_s: float, frame: Frame, people: Sequence[Track]) -> ClueUpdate:
        """Advance to a visible frame, in which the method reports `people`."""
        is_key_frame = frame.is_still or time_s - self._detection_s >= _DETECTION_INTERVAL_S
        if self._clues and (is_key_frame or time_s - self._motion_s >= _MOTION_INTERVAL_S):
            self._predict_boxes(time_s, frame)
        update = ClueUpdate()
        if not is_key_frame:
            return update
        self._detection_s = time_s
        if not self._clues:
            self._flow.set_reference(frame.grey)
            self._motion_s = time_s
        people = [
            p for p in people if p.visible_box and p.score >= LISTED_SCORE and not p.withdrawn
        ]
        for color, patches in self._detector.detect_patches(frame).items():
            clues = self._match_clues(color, patches, frame)
            for box, score, clue in zip(patches.boxes, patches.scores.tolist(), clues, strict=True):
                if wearer := _find_wearer(box, people):
                    self._attribute_patch(update, wearer, ColorMatch(color, score), clue)
                else:
                    update.tracks.append(
                        self._update_clue(time_s, ColorMatch(color, score), box, clue)
                    )
        return update

    def _predict_boxes(self, time_s: float, frame: Frame) -> None:
        homography = self._flow.estimate_motion(frame.grey)
        elapsed_s, self._motion_s = time_s - self._motion_s, time_s
        if homography is None:
            self._flow.set_reference(frame.grey)
            if frame.is_still:  # it may show other ground
                self._clues.clear()
        for clue in self._clues:
            if homography is None:
                clue.unmeasured_s += elapsed_s
            else:
                clue.box = transform_boxes(homography, clue.box[None])[0]
        if not frame.is_still:
            self._clues = [clue for clue in self._clues if time_s - clue.detected_s <= _TIMEOUT_S]
        else:
            self._clues = [clue for clue in self._clues if clue.detected_s == self._detection_s]

    def _match_clues(self, color: str, patches: Detections, frame: Frame) -> list[_Clue | None]:
        """Return each patch's clue, assigned greedily by distance."""
        matches: list[_Clue | None] = [None] * len(patches)
        clues = [clue for clue in self._clues if clue.color == color]
        if not (clues and matches):
            return matches
        predicted = np.array([clue.box for clue in clues])
        distances = _compute_distances(patches.boxes, predicted)
        if not frame.is_still:  # an overlay, or something that the pilot follows, stays in place
            unmoved = _compute_distances(patches.boxes, np.array([c.detected_box for c in clues]))
            distances = np.minimum(distances, unmoved)
        fractions = [_MIN_GATE_FRACTION + _UNMEASURED_GATE_RATE * c.unmeasured_s for c in clues]
        gates = _GATE_SIZES * boxes.get_sizes(predicted).max(1) + max(frame.size) * np.array(
            fractions
        )
        costs = np.where(distances <= gates, distances, np.inf)
        while np.isfinite(costs.min()):
            row, column = divmod(int(costs.argmin()), len(clues))
            matches[row] = clues[column]
            costs[row], costs[:, column] = np.inf, np.inf
        return matches

    def _attribute_patch(
        self, update: ClueUpdate, wearer: Track, match: ColorMatch, clue: _Clue | None
    ) -> None:
        if clue is not None:
            self._clues = [other for other in self._clues if other is not clue]
            match = ColorMatch(match.color, max(match.score, clue.best_score))
            update.tracks.append(
                Track(clue.id, 0.0, "coasting", same_as=wearer.id, is_clue=True, color=clue.color)
            )
        update.worn_colors.append((wearer.id, match))

    def _update_clue(
        self, time_s: float, match: ColorMatch, box: Array, clue: _Clue | None
    ) -> Track:
        if clue is None:
            clue = _Clue(next(self._ids), match.color, box, box, time_s, match.score)
            self._clues.append(clue)
        clue.box = clue.detected_box = box
        clue.detected_s, clue.unmeasured_s = time_s, 0.0
        clue.best_score = max(clue.best_score, match.score)
        return Track(
            clue.id,
            MAX_CLUE_SCORE * clue.best_score,
            "detected",
            visible_box=tuple(box.tolist()),
            seen_by=("visible",),
            detection_score=match.score,
            is_clue=True,
            color=clue.color,
        )


def _compute_distances(a: Boxes, b: Boxes) -> Array:
    return np.linalg.norm(boxes.get_centers(a)[:, None] - boxes.get_centers(b), axis=2)


def _find_wearer(patch: Array, people: Sequence[Track]) -> Track | None:
    """Return the person whose box holds the most of `patch`, if that is over half."""
    if not people:
        return None
    person_boxes = np.array([person.visible_box for person in people])
    areas = boxes.compute_intersection_areas(patch[None], person_boxes)[0]
    return people[int(areas.argmax())] if areas.max() > boxes.compute_areas(patch) / 2 else None
