"""Detecting a controller's screen recording that shows two cameras side by side."""

import cv2
import numpy as np

from warmtrace.core.frame import Camera
from warmtrace.core.settings.footage import Layout
from warmtrace.core.types import Array, ImageArray
from warmtrace.footage.discovery.file_names import ParsedFileName
from warmtrace.footage.thermal.palette import is_thermal_image
from warmtrace.footage.video.conversion import Region, crop_region
from warmtrace.footage.video.decoder import VideoFile

_SAMPLE_POSITIONS = (0.5, 0.1, 0.9)  # as fractions of the duration
_MIN_ASPECT_RATIO = 1.55
_MAX_SINGLE_CAMERA_ASPECT_RATIO = 2.4
_BLACK_LEVEL = 10

# Seam detection
_MIN_WIDTH_PX = 64
_SAMPLE_ROW_COUNT, _MIN_ROW_COUNT = 120, 8
_MIN_ROW_FILL = 0.25  # fraction of non-black pixels; a letterbox bar with text has fewer
_MIN_GRADIENT_RATIO, _MIN_GRADIENT_MARGIN = 1.5, 4  # against the gradient 3 px to either side
_MIN_SEAM_ROW_FRACTION = 0.6

# Letterbox detection, by the fraction of non-black pixels in a row or column
_MIN_IMAGE_FILL, _MAX_BAR_FILL = 0.5, 0.01
_MAX_BAR_FRACTION = 0.35  # of the side


def detect_side_by_side(video: VideoFile, layout: Layout) -> dict[Camera, Region] | None:
    """Return each camera's region, or None if `video` shows one camera."""
    width, height = video.size
    if layout == "single" or (layout == "auto" and width < _MIN_ASPECT_RATIO * height):
        return None
    images, seam_x = [], None
    for position in _SAMPLE_POSITIONS:
        image = video.read_key_frame(position)
        if image is not None and image.shape[1::-1] == video.size:
            images.append(image)
            seam_x = _find_seam(images)
            if layout == "auto" and (seam_x is None or _find_seam([image]) is None):
                return None
    if not images:
        return None
    max_luma = np.maximum.reduce([cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) for image in images])
    start_x, end_x = sorted((seam_x or width // 2, width // 2))
    is_black_to_center = np.median(max_luma[:, start_x : end_x + 1]) < _BLACK_LEVEL / 2
    if width < _MAX_SINGLE_CAMERA_ASPECT_RATIO * height and is_black_to_center:
        seam_x = None  # the edge of a letterbox bar, in a screen split into equal halves
    seam_x = seam_x or width // 2
    left, right = _crop_letterbox(max_luma, 0, seam_x), _crop_letterbox(max_luma, seam_x, width)
    is_thermal_left = layout != "thermal-right"  # the default of DJI's controllers
    if layout == "auto":
        left_votes, right_votes = (
            sum(is_thermal_image(crop_region(image, half)) for image in images)
            for half in (left, right)
        )
        # At night the visible half is also gray, so the aspect ratio or file name must decide.
        is_decisive = abs(left_votes - right_votes) > len(images) / 2
        is_screen = ParsedFileName.parse(video.path).is_screen_recording
        has_hint = is_screen or _has_double_width(left, right, width / height)
        if not is_decisive and not (max(left_votes, right_votes) and has_hint):
            return None
        is_thermal_left = not is_decisive or left_votes > right_votes
    thermal, visible = (left, right) if is_thermal_left else (right, left)
    return {"thermal": thermal, "visible": visible}


def _has_double_width(left: Region, right: Region, aspect_ratio: float) -> bool:
    max_height = max(half[3] - half[1] for half in (left, right))
    return (right[2] - left[0]) * aspect_ratio / max_height >= _MAX_SINGLE_CAMERA_ASPECT_RATIO


def _find_seam(images: list[ImageArray]) -> int | None:
    """Return a column in the central half where most rows have a discontinuity."""
    width = images[0].shape[1]
    start_x, end_x = width // 4, width - width // 4
    rows = np.vstack(
        [img[:: max(1, len(img) // _SAMPLE_ROW_COUNT), start_x - 4 : end_x + 4] for img in images]
    )
    row_fill = (cv2.cvtColor(rows, cv2.COLOR_BGR2GRAY) > _BLACK_LEVEL).mean(axis=1)
    rows = rows[row_fill > _MIN_ROW_FILL]
    if len(rows) < _MIN_ROW_COUNT or width < _MIN_WIDTH_PX:
        return None
    # A central difference, because rescaling and chroma subsampling blur the seam.
    gradient = cv2.transform(cv2.absdiff(rows[:, 2:], rows[:, :-2]), np.full((1, 3), 1 / 3))
    baseline = np.minimum(gradient[:, :-6], gradient[:, 6:])
    is_edge = gradient[:, 3:-3] > _MIN_GRADIENT_RATIO * baseline + _MIN_GRADIENT_MARGIN
    edge_fractions = is_edge.mean(axis=0)
    peak = int(edge_fractions.argmax())
    if edge_fractions[peak] < _MIN_SEAM_ROW_FRACTION:
        return None
    differences = np.abs(np.diff(rows[:, peak + 2 : peak + 7].astype(np.int16), axis=1))
    return start_x + peak - 1 + int(differences.sum(axis=(0, 2)).argmax())


def _crop_letterbox(max_luma: ImageArray, start_x: int, end_x: int) -> Region:
    """Only symmetric bars are removed, so that a black sky on one side is kept."""
    is_filled = max_luma[:, start_x:end_x] > _BLACK_LEVEL
    height, width = max_luma.shape
    bar_y = _measure_bar(is_filled.mean(axis=1))
    bar_x = _measure_bar(is_filled[bar_y : height - bar_y].mean(axis=0))
    return (start_x + bar_x) / width, bar_y / height, (end_x - bar_x) / width, 1 - bar_y / height


def _measure_bar(fill: Array) -> int:
    """Return the bars' thickness in pixels, from each line's fraction of non-black pixels."""
    image_lines = np.flatnonzero(fill > _MIN_IMAGE_FILL)
    if len(image_lines) == 0:
        return 0
    thickness = min(int(image_lines[0]), len(fill) - 1 - int(image_lines[-1]))
    if not 0 < thickness < _MAX_BAR_FRACTION * len(fill):
        return 0
    bar_fill = max(np.median(fill[:thickness]), np.median(fill[-thickness:]))
    return thickness if bar_fill < _MAX_BAR_FILL else 0
