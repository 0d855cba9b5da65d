"""Logos, on-screen text and dead pixels: detail that stays fixed while the ground moves."""

from itertools import islice

import cv2
import numpy as np

from warmtrace.core import boxes
from warmtrace.core.homography import transform_points
from warmtrace.core.types import Array, Homography, ImageArray

_MIN_REFERENCE_COUNT, _MAX_REFERENCE_COUNT = 4, 6
_REFERENCE_SPACING_PX = 12.0  # ground displacement between reference images
_MIN_DISPLACEMENT_PX, _MIN_DISPLACEMENT_LENGTHS = 3 * _REFERENCE_SPACING_PX, 2
_MIN_REGION_PX = 5
_MAX_PEAK_ASYMMETRY = 0.6  # the correlation peak is then within 0.3 px of zero shift
_OUTWARD = np.array([-1, -1, 1, 1])

# Margin in pixels, minimum correlation, and the number of references that may differ. Ground that
# shows through a logo causes low-score detections, so those get the lenient test.
_STRICT_TEST, _LENIENT_TEST = (2, 0.6, 0), (8, 0.45, 1)
_MIN_STRICT_SCORE = 0.45


class OverlayFilter:
    """Compares a box with the first image and several later ones, each over different ground.

    An orbited person is not an overlay because the ground under them does not move. A followed
    person is not, because neither gait nor piloting repeats an image to a third of a pixel.
    """

    def __init__(self) -> None:
        self._references: list[ImageArray] = []
        self._motions: list[Homography] = []  # from each reference to the current image
        self._image: ImageArray | None = None

    def apply_motion(self, homography: Homography) -> None:
        """Accumulate `homography`, which must be measured: a prediction could remove a person."""
        self._motions = [homography @ motion for motion in self._motions]

    def add_frame(self, gray: ImageArray) -> None:
        if self._image is not None and self._image.shape != gray.shape:
            self._references, self._motions = [], []
        self._image = gray
        corners = np.array([(0, 0), gray.shape[::-1]])  # in an orbit, the center does not move
        if (
            not self._motions
            or _compute_displacement(self._motions[-1], corners) > _REFERENCE_SPACING_PX
        ):
            self._references.append(gray)
            self._motions.append(np.eye(3))
            if len(self._references) > _MAX_REFERENCE_COUNT:
                del self._references[1], self._motions[1]

    def is_overlay(self, box: Array, score: float) -> bool:
        if len(self._references) < _MIN_REFERENCE_COUNT or self._image is None:
            return False
        test = _STRICT_TEST if score >= _MIN_STRICT_SCORE else _LENIENT_TEST
        margin_px, min_correlation, max_mismatch_count = test
        left, top, right, bottom = np.round(box + margin_px * _OUTWARD).astype(int).tolist()
        region = np.s_[max(top, 0) : max(bottom, 0), max(left, 0) : max(right, 0)]
        if min(self._image[region].shape) < _MIN_REGION_PX:
            return False
        detail = cv2.Laplacian(self._image[region], cv2.CV_32F, ksize=3)
        mismatches = (
            True
            for reference in self._references
            if not _is_same_detail(detail, reference[region], min_correlation)
        )
        if any(islice(mismatches, max_mismatch_count, None)):
            return False
        center, length = boxes.get_centers(box), boxes.get_sizes(box).max()
        displacement = max(_compute_displacement(motion, center) for motion in self._motions)
        return bool(displacement > max(_MIN_DISPLACEMENT_LENGTHS * length, _MIN_DISPLACEMENT_PX))


def _compute_displacement(homography: Homography, points: Array) -> float:
    return float(np.abs(transform_points(homography, points) - points).max())


def _is_same_detail(detail: Array, reference: ImageArray, min_correlation: float) -> bool:
    """Return whether the Laplacian of `reference` matches `detail` with no sub-pixel shift."""
    reference_detail = cv2.Laplacian(reference, cv2.CV_32F, ksize=3)
    scores = cv2.matchTemplate(detail, reference_detail[1:-1, 1:-1], cv2.TM_CCOEFF_NORMED)
    (_, above, _), (left, center, right), (_, below, _) = scores.tolist()
    return center > min_correlation and all(
        abs(a - b) < _MAX_PEAK_ASYMMETRY * (2 * center - a - b)
        for a, b in ((left, right), (above, below))
    )
