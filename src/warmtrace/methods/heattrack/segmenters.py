"""Three segmenters that propose person regions in a thermal image (Flynn, chapter 3)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import cv2
import numpy as np
from numba import njit

from warmtrace.core import boxes
from warmtrace.core.detections import Detections
from warmtrace.core.errors import InputError
from warmtrace.core.types import Array, Boxes, ImageArray
from warmtrace.imaging.pyramid import ImagePyramid, make_scale_series
from warmtrace.methods.common.hog import Hog
from warmtrace.methods.common.linear_svm import LinearSvm, sigmoid
from warmtrace.methods.heattrack import lbp

type HeightRange = tuple[float, float]
"""The minimum and maximum person height, in pixels."""
type WindowScanner = Callable[[ImageArray], tuple[Array, Array]]
"""Returns the top left corners of the accepted windows, and their margins above the threshold."""

# Thresholding.
_HISTOGRAM_SIGMA = 3.0  # gray levels
_DILATION_RADIUS_FRACTION = 1 / 6  # of the minimum person height
_HOT_REGION_SIZE_FACTORS = (0.5, 1.5)  # on the height range; often only part of a body is hot
_MAX_HOT_REGION_SCORE = 0.6  # temperature alone is weak evidence

# Sliding windows.
HOG = Hog(patch_size=(16, 24), block_size=8, block_stride=4, cell_size=4)
HOG_ASPECT = 0.5
HOG_MIN_MARGIN = -0.3  # the thesis undertrains its segmenters, for recall
LEVELS_PER_OCTAVE = 4
_MAX_WINDOWS = 2000
_MARGIN_EPSILON = 1e-3
_SUPPRESSION_IOU, _VOTING_IOU = 0.3, 0.4
_MAX_INTERSECTION_OVER_MIN = 0.6


class Segmenter(Protocol):
    def __call__(self, gray: ImageArray, heights: HeightRange, /) -> Detections: ...


def get_opencv_contrib(name: str) -> Any:
    """Return the `cv2` attribute at the dotted `name`, which only the contrib wheel has."""
    attribute = cv2
    try:
        for component in name.split("."):
            attribute = getattr(attribute, component)
    except AttributeError:
        raise InputError(
            f"this OpenCV has no {name}: run `pip uninstall opencv-python opencv-python-headless`, "
            "then `pip install --force-reinstall opencv-contrib-python-headless`"
        ) from None
    return attribute


def find_valley_threshold(gray: ImageArray) -> int | None:
    """Return the smoothed histogram's last local minimum above its mode, if there is one."""
    counts = cv2.calcHist([gray], [0], None, [256], [0, 256]).reshape(1, 256).astype(float)
    smoothed = cv2.GaussianBlur(counts, (0, 0), _HISTOGRAM_SIGMA, borderType=cv2.BORDER_CONSTANT)[0]
    mode = int(np.argmax(smoothed))
    level = 255
    while level > mode and smoothed[level - 1] >= smoothed[level]:  # to the last local maximum
        level -= 1
    while level > mode and smoothed[level - 1] < smoothed[level]:
        level -= 1
    return level if level > mode else None


def segment_hot_regions(gray: ImageArray, heights: HeightRange) -> Detections:
    """Threshold, then dilate to connect one person's hot spots (section 3.1.4)."""
    threshold = find_valley_threshold(gray)
    if threshold is None:
        return Detections.empty()
    radius = max(round(heights[0] * _DILATION_RADIUS_FRACTION), 1)
    kernel = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1, 2 * radius + 1))
    mask = cv2.dilate(cv2.compare(gray, threshold, cv2.CMP_GE), kernel)
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    rectangles = np.array([cv2.boundingRect(contour) for contour in contours], float)
    regions = boxes.from_ltwh(rectangles.reshape(-1, 4))
    lengths = boxes.get_sizes(regions).max(axis=1)
    min_length, max_length = np.multiply(heights, _HOT_REGION_SIZE_FACTORS)
    regions = regions[(lengths >= min_length) & (lengths <= max_length)]
    median = float(np.median(gray[::4, ::4]))
    peaks = [gray[top:bottom, left:right].max() for left, top, right, bottom in regions.astype(int)]
    contrasts = (np.array(peaks, float) - median) / max(255 - median, 1)
    return Detections(regions, _MAX_HOT_REGION_SCORE * np.maximum(contrasts, 0))


@dataclass(frozen=True)
class SlidingWindow:
    """A window classifier run over a pyramid, with overlapping windows grouped."""

    scan_image: WindowScanner
    window_size: tuple[int, int]
    aspect: float
    logit_coefficients: tuple[float, float]  # slope and offset, on a group's raw score

    def __call__(self, gray: ImageArray, heights: HeightRange) -> Detections:
        regions, raw_scores = self.group_windows(gray, heights)
        slope, offset = self.logit_coefficients
        return Detections(regions, sigmoid(slope * raw_scores + offset))

    def scan_levels(
        self, gray: ImageArray, heights: Array
    ) -> Iterator[tuple[ImageArray, Array, Boxes, Array]]:
        """For each height, yield the scaled image and its windows' corners, boxes and margins."""
        pyramid, window_size = ImagePyramid(gray), np.array(self.window_size)
        person_size = np.array([self.aspect, 1]) * lbp.PERSON_HEIGHT_PX
        padding = np.ceil((window_size - person_size) / 2) + 1  # for people at the border
        for scale in lbp.PERSON_HEIGHT_PX / heights:
            width, height = (np.array(gray.shape[::-1]) * scale + 2 * padding).astype(int)
            if width >= window_size[0] and height >= window_size[1]:
                left, top = -padding / scale
                level = pyramid.extract_region(scale, left, top, width, height)
                corners, margins = self.scan_image(level)
                centers = corners + window_size / 2 - padding
                yield level, corners, boxes.from_centers(centers, person_size) / scale, margins

    def group_windows(self, gray: ImageArray, heights: HeightRange) -> tuple[Boxes, Array]:
        """Return each group's box and raw score: the log of the sum of its windows' margins."""
        levels = list(self.scan_levels(gray, make_scale_series(*heights, LEVELS_PER_OCTAVE)))
        windows = np.vstack([np.zeros((0, 4)), *(level[2] for level in levels)])
        margins = np.concatenate([np.zeros(0), *(level[3] for level in levels)]) + _MARGIN_EPSILON
        order = np.argsort(-margins)[:_MAX_WINDOWS]
        groups, margin_sums = _merge_windows(windows[order], margins[order])
        # A head or a pair of legs can be classified as a small person inside the real one.
        areas = boxes.compute_areas(groups)
        limits = _MAX_INTERSECTION_OVER_MIN * np.minimum(areas, areas[:, None])
        is_nested = boxes.compute_intersection_areas(groups, groups) > limits
        ranks = np.argsort(np.argsort(-margin_sums))
        is_kept = ~(is_nested & (ranks < ranks[:, None])).any(axis=1)
        return groups[is_kept], np.log(margin_sums[is_kept])


@njit(cache=True, nogil=True, error_model="numpy")
def _merge_windows(windows: Boxes, margins: Array) -> tuple[Boxes, Array]:
    """NMS with box voting. `windows` must be sorted by descending margin."""
    left, top, right, bottom = windows.T.copy()
    areas = (right - left) * (bottom - top)
    is_suppressed, ious = np.zeros(len(areas), np.bool_), np.empty(len(areas))
    groups, margin_sums, count = np.empty((len(areas), 4)), np.empty(len(areas)), 0
    for seed in range(len(areas)):
        if is_suppressed[seed]:
            continue
        for i in range(len(areas)):
            width = max(min(right[seed], right[i]) - max(left[seed], left[i]), 0)
            height = max(min(bottom[seed], bottom[i]) - max(top[seed], top[i]), 0)
            ious[i] = width * height / (areas[seed] + areas[i] - width * height)
        is_suppressed |= ious > _SUPPRESSION_IOU
        voters = np.flatnonzero(ious > _VOTING_IOU)
        weights = margins[voters] ** 2
        groups[count] = weights @ windows[voters] / weights.sum()
        margin_sums[count] = margins[voters].sum()
        count += 1
    return groups[:count], margin_sums[:count]


def create_lbp_segmenter(cascade: lbp.Cascade) -> SlidingWindow:
    slope, offset = cascade.logit_coefficients
    return SlidingWindow(
        cascade.scan_image, lbp.WINDOW_SIZE, float(cascade.aspect), (slope, offset)
    )


def create_hog_segmenter(svm: LinearSvm) -> SlidingWindow:
    """OpenCV scans the image, since it shares blocks between neighboring windows."""
    descriptor = get_opencv_contrib("HOGDescriptor")(
        HOG.patch_size,
        *[(side, side) for side in (HOG.block_size, HOG.block_stride, HOG.cell_size)],
        HOG.bin_count,
        _gammaCorrection=False,
    )
    descriptor.setSVMDetector(np.append(svm.weights, svm.bias).astype(np.float32))

    def scan_image(level: ImageArray) -> tuple[Array, Array]:
        corners, margins = descriptor.detect(level, hitThreshold=HOG_MIN_MARGIN, winStride=(2, 2))
        return np.array(corners, int).reshape(-1, 2), np.ravel(margins) - HOG_MIN_MARGIN

    return SlidingWindow(
        scan_image, HOG.patch_size, HOG_ASPECT, (svm.logit_slope, svm.logit_offset)
    )
