"""The HOG stages of Kümmerle et al. (section 3.1): thermal boxes on blobs, then visible samples."""

import math
from collections.abc import Callable

import numpy as np

from warmtrace.core import boxes
from warmtrace.core.settings.kummerle import KummerleSettings
from warmtrace.core.types import Array, Boxes, ImageArray
from warmtrace.methods.common.hog import Hog, extract_patches
from warmtrace.methods.common.linear_svm import LinearSvm
from warmtrace.methods.kummerle.blobs import Blobs

HOG = Hog(patch_size=(16, 32), block_size=8, block_stride=2, cell_size=4, bin_count=9)
THERMAL_MODEL = "kummerle_thermal_hog.npz"
VISIBLE_MODEL = "kummerle_visible_hog.npz"
MIN_SCORE = 0.02  # lower-scoring boxes skip the later stages

# Thermal stage. Shapes are width and height, in box heights.
_BOX_SHAPE = np.array([0.55, 1.0])
_CONTEXT_SHAPE = np.array([0.5, 1.0]) * 1.7  # the classifier's window includes background
_MAX_HEIGHT_RATIO = 1.45  # between consecutive candidate sizes
_MAX_SHIFTED_CANDIDATES = 200  # each costs two more descriptors
_MIN_SHIFTED_HEIGHT_PX = 12.0  # a smaller person is one blob
_BONUS_MIN_CONTRAST = 40  # gray levels
_SPARSE_BLOB_COUNTS = (25, 200)  # the sparsity bonus is highest at the first, and 0 at the second
_MAX_INTERSECTION_OVER_MIN = 0.4  # for NMS

# Visible stage.
_MAX_VISIBLE_LOGIT = 2.0  # the visible model is reliable only for upright people in daylight
_MIN_PATCH_STD = 4.0  # gray levels; a flatter patch is not classified
_COARSE_PATCH_SIZE = (4, 8)  # averages out the noise of a dark image

type BoxScorer = Callable[[Boxes], Array]
"""Maps boxes of any leading shape to SVM margins of that shape."""


def generate_candidates(centers: Array, min_height_px: float, max_height_px: float) -> Boxes:
    """Return boxes of several sizes centered on each point: (points, sizes, 4)."""
    count = 1 + math.ceil(math.log(max_height_px / min_height_px, _MAX_HEIGHT_RATIO))
    heights = np.geomspace(min_height_px, max_height_px, count)
    return boxes.from_centers(centers[:, None], heights[:, None] * _BOX_SHAPE)


def shift_candidates(candidates: Boxes, shift_heights: float) -> Boxes:
    """Return each box moved up, and moved down: (..., 2, 4)."""
    offsets = boxes.get_sizes(candidates)[..., 1:] * shift_heights * np.array([-1, 1])
    return candidates[..., None, :] + offsets[..., None] * np.array([0, 1, 0, 1])


def to_context_windows(candidates: Boxes) -> Boxes:
    heights = boxes.get_sizes(candidates)[..., 1:]
    return boxes.from_centers(boxes.get_centers(candidates), heights * _CONTEXT_SHAPE)


def score_candidates(model: LinearSvm, gray: ImageArray, candidates: Boxes) -> Array:
    """Return the SVM margins of boxes of any leading shape."""
    products = HOG.score_boxes(gray, to_context_windows(candidates).reshape(-1, 4), model.weights)
    return products.reshape(candidates.shape[:-1]) + model.bias


def classify_blobs(
    score_boxes: BoxScorer, blobs: Blobs, settings: KummerleSettings, min_margin: float
) -> tuple[Boxes, Array]:
    """Return the detections on `blobs` and their margins, best first."""
    candidates = generate_candidates(blobs.centers, settings.min_height_px, settings.max_height_px)
    centered_margins = score_boxes(candidates)
    # HOG ignores sign and contrast, so they enter as priors. A high-contrast warm blob is usually
    # a whole body: only its centered boxes get the bonus.
    log_contrasts = np.log(np.maximum(blobs.contrasts / _BONUS_MIN_CONTRAST, 1))
    margins = centered_margins + (settings.contrast_bonus * log_contrasts * blobs.is_warm)[:, None]
    if settings.box_shift_heights:
        # A blob often covers only the torso or the legs.
        (eligible,) = np.nonzero(
            boxes.get_sizes(candidates)[..., 1].ravel() >= _MIN_SHIFTED_HEIGHT_PX
        )
        order = np.argsort(-centered_margins.ravel()[eligible], kind="stable")
        selected = np.unravel_index(eligible[order[:_MAX_SHIFTED_CANDIDATES]], margins.shape)
        shifted = shift_candidates(candidates[selected], settings.box_shift_heights)
        options = np.concatenate([candidates[selected][:, None], shifted], axis=1)
        option_margins = np.c_[margins[selected], score_boxes(shifted)]
        best = np.arange(len(options)), option_margins.argmax(axis=1)
        candidates[selected], margins[selected] = options[best], option_margins[best]
    margins -= settings.cold_penalty * ~blobs.is_warm[:, None]
    # The fewer blobs an image has, the higher the prior probability that any one is a person.
    blob_count = np.clip(len(blobs.centers), *_SPARSE_BLOB_COUNTS)
    margins += settings.sparsity_bonus * math.log(_SPARSE_BLOB_COUNTS[1] / blob_count)
    return _select_detections(candidates, margins, min_margin)


def _select_detections(candidates: Boxes, margins: Array, min_margin: float) -> tuple[Boxes, Array]:
    """Take each blob's best box, and apply NMS."""
    best = margins.max(axis=1)
    blob_indices = np.argsort(-best, kind="stable")[: np.count_nonzero(best >= min_margin)]
    detected = candidates[blob_indices, margins[blob_indices].argmax(axis=1)]
    # A head's box has a low IoU with the body's, so the smaller area is the denominator.
    areas = boxes.compute_areas(detected)
    limits = _MAX_INTERSECTION_OVER_MIN * np.minimum(areas[:, None], areas)
    is_duplicate = boxes.compute_intersection_areas(detected, detected) > limits
    is_kept = np.ones(len(detected), bool)
    for index in range(len(detected)):
        if is_kept[index]:
            is_kept[index + 1 :] &= ~is_duplicate[index, index + 1 :]
    return detected[is_kept], best[blob_indices][is_kept]


def score_sample_grid(
    model: LinearSvm, gray: ImageArray, mapped: Boxes, grid_side: int, spacings_px: Array
) -> Array:
    """Return the best margin in a `grid_side` x `grid_side` grid of samples around each box."""
    steps = np.arange(grid_side) - (grid_side - 1) / 2
    grid = np.tile(np.stack(np.meshgrid(steps, steps), -1).reshape(-1, 2), 2)
    samples = mapped[:, None] + spacings_px[:, None, None] * grid
    return score_candidates(model, gray, samples).max(axis=1)


def compute_visible_logits(
    model: LinearSvm, gray: ImageArray, mapped: Boxes, grid_side: int, spacings_px: Array
) -> Array:
    """Return the visible stage's term of each box's logit: 0 outside the image or where flat."""
    centers = boxes.get_centers(mapped)
    is_usable: Array = np.asarray(((centers >= 0) & (centers < gray.shape[::-1])).all(axis=1))
    patches = extract_patches(gray, to_context_windows(mapped[is_usable]), _COARSE_PATCH_SIZE)
    is_usable[is_usable] = patches.std((1, 2)) >= _MIN_PATCH_STD
    margins = score_sample_grid(model, gray, mapped[is_usable], grid_side, spacings_px[is_usable])
    logits = np.zeros(len(mapped))
    logits[is_usable] = model.compute_logits(margins).clip(-_MAX_VISIBLE_LOGIT, _MAX_VISIBLE_LOGIT)
    return logits
