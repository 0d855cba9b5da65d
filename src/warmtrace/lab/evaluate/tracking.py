"""Tracking metrics: HOTA, IDF1, center-error precision, and single-target coverage.

HOTA follows Luiten et al., "HOTA: A Higher Order Metric for Evaluating Multi-Object Tracking";
IDF1 follows Ristani et al., "Performance Measures and a Data Set for Multi-Target, Multi-Camera
Tracking". All fractions run from 0 to 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from warmtrace.core import boxes
from warmtrace.core.errors import InputError
from warmtrace.core.types import Array
from warmtrace.lab.evaluate.detection import NO_PEOPLE_MESSAGE, is_inside_regions
from warmtrace.lab.evaluate.mot import MotTable

HOTA_IOU_THRESHOLDS = np.arange(1, 20) / 20
_EPSILON = 1e-12  # an IoU equal to a threshold counts, despite rounding
_MIN_IGNORED_FRACTION = 0.5  # of an unmatched box's area, inside an ignore region


@dataclass(frozen=True, eq=False)
class TrackingScores:
    hota_by_iou: Array  # at HOTA_IOU_THRESHOLDS
    detection_accuracy: float  # HOTA's DetA
    association_accuracy: float  # HOTA's AssA
    idf1: float
    recall: float  # of boxes, regardless of ids
    precision: float
    center_errors_px: Array  # for each labeled box; infinite if no track is assigned to it
    person_count: int
    id_count: int

    @property
    def hota(self) -> float:
        return float(self.hota_by_iou.mean())

    def get_center_precision(self, max_error_px: float = 20.0) -> float:
        return float((self.center_errors_px <= max_error_px).mean())


@dataclass(frozen=True, eq=False)
class TargetScores:
    """For labels of one person. Unlabeled people do not affect these."""

    coverage: float  # the fraction of the target's frames in which a track matches it
    ids: list[int]  # of the matching tracks, by descending frame count
    main_id_coverage: float


@dataclass(frozen=True, eq=False)
class FrameComparison:
    people: MotTable
    tracks: MotTable
    ious: Array  # (people, tracks)

    def match_boxes(self, iou_threshold: float) -> tuple[Array, Array]:
        return solve_assignment(np.where(self.ious >= iou_threshold - _EPSILON, self.ious, 0))

    def compute_center_errors(self) -> Array:
        person_centers, track_centers = (
            boxes.get_centers(table.boxes) for table in (self.people, self.tracks)
        )
        distances = np.linalg.norm(person_centers[:, None] - track_centers, axis=2)
        # Maximizing inverse distance keeps a distant pair from splitting a close one.
        rows, columns = solve_assignment(1 / (1 + distances))
        errors = np.full(len(self.people), np.inf)
        errors[rows] = distances[rows, columns]
        return errors


def compare_frames(
    truth: MotTable, tracks: MotTable, iou_threshold: float
) -> list[FrameComparison]:
    """One comparison per frame, without the unmatched boxes in ignore regions."""
    if not (truth.scores != 0).any():
        raise InputError(NO_PEOPLE_MESSAGE)
    comparisons = []
    for number in np.union1d(truth.frames, tracks.frames):
        labels, predicted = truth.select_frame(number), tracks.select_frame(number)
        people = labels[labels.scores != 0]
        for table, name in (people, "labels"), (predicted, "tracks"):
            if len(set(table.ids.tolist())) < len(table):
                raise InputError(f"the {name} use one id twice in frame {number}")
        frame = FrameComparison(people, predicted, boxes.compute_iou(people.boxes, predicted.boxes))
        if len(people) < len(labels):
            regions = labels.boxes[labels.scores == 0]
            is_scored = ~is_inside_regions(predicted.boxes, regions, _MIN_IGNORED_FRACTION)
            is_scored[frame.match_boxes(iou_threshold)[1]] = True
            frame = FrameComparison(people, predicted[is_scored], frame.ious[:, is_scored])
        comparisons.append(frame)
    return comparisons


def score_tracks(truth: MotTable, tracks: MotTable, iou_threshold: float = 0.5) -> TrackingScores:
    """`iou_threshold` applies to IDF1, recall and precision; HOTA averages over its own."""
    frames = compare_frames(truth, tracks, iou_threshold)
    person_ids, person_lengths = np.unique(
        np.hstack([frame.people.ids for frame in frames]), return_counts=True
    )
    track_ids, track_lengths = np.unique(
        np.hstack([frame.tracks.ids for frame in frames]), return_counts=True
    )
    frame_indices = [
        np.ix_(np.searchsorted(person_ids, f.people.ids), np.searchsorted(track_ids, f.tracks.ids))
        for f in frames
    ]
    match_counts = np.zeros((len(person_ids), len(track_ids)))
    for frame, indices in zip(frames, frame_indices, strict=True):
        match_counts[indices] += frame.ious >= iou_threshold - _EPSILON
    true_positive_count = sum(len(frame.match_boxes(iou_threshold)[0]) for frame in frames)
    id_true_positive_count = match_counts[solve_assignment(match_counts)].sum()
    label_count, box_count = int(person_lengths.sum()), int(track_lengths.sum())
    detection, association = _compute_hota_terms(
        frames, frame_indices, person_lengths, track_lengths
    )
    return TrackingScores(
        hota_by_iou=np.sqrt(detection * association),
        detection_accuracy=float(detection.mean()),
        association_accuracy=float(association.mean()),
        idf1=float(2 * id_true_positive_count / (label_count + box_count)),
        recall=true_positive_count / label_count,
        precision=true_positive_count / max(box_count, 1),
        center_errors_px=np.hstack([frame.compute_center_errors() for frame in frames]),
        person_count=len(person_ids),
        id_count=len(track_ids),
    )


def _compute_hota_terms(
    frames: list[FrameComparison],
    frame_indices: Sequence[tuple[Array, ...]],
    person_lengths: Array,
    track_lengths: Array,
) -> tuple[Array, Array]:
    """DetA and AssA at each of HOTA_IOU_THRESHOLDS."""
    length_sums = person_lengths[:, None] + track_lengths
    alignment = np.zeros(length_sums.shape)
    for frame, indices in zip(frames, frame_indices, strict=True):
        ious = frame.ious
        unions = ious.sum(0) + ious.sum(1, keepdims=True) - ious
        alignment[indices] += ious / np.maximum(unions, _EPSILON)
    alignment /= length_sums - alignment

    frame_pairs, frame_ious = [], []
    for frame, indices in zip(frames, frame_indices, strict=True):
        rows, columns = solve_assignment(alignment[indices] * frame.ious)
        frame_pairs.append(indices[0][rows, 0] * len(track_lengths) + indices[1][0, columns])
        frame_ious.append(frame.ious[rows, columns])
    matched_pairs, matched_ious = np.hstack(frame_pairs), np.hstack(frame_ious)

    detection, association = [], []
    for threshold in HOTA_IOU_THRESHOLDS:
        is_match = matched_ious >= threshold - _EPSILON
        pairs, counts = np.unique(matched_pairs[is_match], return_counts=True)
        total = int(counts.sum())
        detection.append(total / (person_lengths.sum() + track_lengths.sum() - total))
        association.append((counts**2 / (length_sums.flat[pairs] - counts)).sum() / max(total, 1))
    return np.array(detection), np.array(association)


def score_target(truth: MotTable, tracks: MotTable, iou_threshold: float = 0.5) -> TargetScores:
    """A track stays assigned while it matches, so a passing person's track is not counted."""
    frames = [frame for frame in compare_frames(truth, tracks, iou_threshold) if len(frame.people)]
    if any(len(frame.people) > 1 for frame in frames):
        raise InputError("single-target labels must have one box per frame")
    assigned_ids: list[int] = []
    for frame in frames:
        ious = frame.ious[0]
        matching_ids = frame.tracks.ids[ious >= iou_threshold - _EPSILON].tolist()
        if assigned_ids and assigned_ids[-1] in matching_ids:
            assigned_ids.append(assigned_ids[-1])
        elif matching_ids:
            assigned_ids.append(int(frame.tracks.ids[ious.argmax()]))
    ids, counts = np.unique(assigned_ids, return_counts=True)
    return TargetScores(
        coverage=len(assigned_ids) / len(frames),
        ids=ids[np.argsort(-counts, kind="stable")].tolist(),
        main_id_coverage=float(counts.max(initial=0) / len(frames)),
    )


def solve_assignment(gains: Array) -> tuple[Array, Array]:
    """The rows and columns of the maximum-gain assignment, without pairs of zero gain."""
    from scipy.optimize import linear_sum_assignment  # slow to import, and not needed for AP

    rows, columns = linear_sum_assignment(gains, maximize=True)
    is_positive = gains[rows, columns] > 0
    return rows[is_positive], columns[is_positive]
