"""HeatTrack's detector: thermal regions guide a DPM in the visible image (Flynn, chapter 3)."""

import numpy as np

from warmtrace.core import boxes
from warmtrace.core.detections import Detections
from warmtrace.core.frame import Frame
from warmtrace.core.rig import Rig
from warmtrace.core.settings.heattrack import HeatTrackSettings
from warmtrace.core.types import Array
from warmtrace.locate.scale import person_px
from warmtrace.methods.common.linear_svm import LinearSvm, sigmoid
from warmtrace.methods.common.model_files import read_model, resolve_model_paths
from warmtrace.methods.heattrack import BUNDLED_MODEL_DIRECTORY, dpm_search, segmenters
from warmtrace.methods.heattrack.dpm import DeformablePartsModel
from warmtrace.methods.heattrack.lbp import Cascade
from warmtrace.methods.heattrack.segmenters import HeightRange

CASCADE_MODEL = "heattrack-cascade.npz"
HOG_MODEL = "heattrack-hog.npz"
PARTS_MODEL = "heattrack-parts.npz"
ROOTS_MODEL = "heattrack-roots.npz"  # the DPM without parts, for the ablation

_MIN_REGION_SCORE = 0.02
_MAX_REGIONS = 40  # exceeded only by regions that reach birth_score
_NEUTRAL_DPM_SCORE = -0.3  # leaves a region's score unchanged
_SCORE_EPSILON = 1e-4
_MIN_GUIDED_HEIGHT_PX = 12.0  # visible pixels
# Person heights, as factors on a region's length. A hot region may be a head or a group.
_WINDOW_HEIGHT_FACTORS, _HOT_REGION_HEIGHT_FACTORS = (0.93, 1.07), (0.5, 1.6)
# Steep views foreshorten people, and ground above the takeoff point enlarges them.
_POSE_HEIGHT_FACTORS = np.array([0.4, 1.5])


class GuidedDetector:
    def __init__(self, settings: HeatTrackSettings) -> None:
        self._settings = settings
        names = (CASCADE_MODEL, HOG_MODEL, PARTS_MODEL)
        paths = resolve_model_paths("heattrack", names, settings.models, BUNDLED_MODEL_DIRECTORY)
        self._dpm = read_model(DeformablePartsModel, paths[PARTS_MODEL])
        self._segmenter: segmenters.Segmenter = segmenters.segment_hot_regions
        if settings.segmenter == "lbp":
            cascade = read_model(Cascade, paths[CASCADE_MODEL])
            self._segmenter = segmenters.create_lbp_segmenter(cascade)
        elif settings.segmenter == "hog":
            svm = LinearSvm.load(paths[HOG_MODEL], segmenters.HOG.descriptor_length)
            self._segmenter = segmenters.create_hog_segmenter(svm)

    def segment_thermal(self, thermal: Frame) -> Detections:
        """Return the regions that may contain a person, best first."""
        limits = self._settings.min_thermal_px, self._settings.max_thermal_px
        regions = self._segmenter(thermal.grey, get_height_range(thermal, limits))
        regions = regions[np.argsort(-regions.scores, kind="stable")]
        return regions[regions.scores >= _MIN_REGION_SCORE]

    def confirm_regions(
        self, visible: Frame, rig: Rig, regions: Detections
    ) -> tuple[Detections, Array]:
        """Return the DPM's detections in thermal `regions`, and the region index of each.

        Boxes are in visible pixels. A score combines the region's with the DPM's.
        """
        settings, is_hot_region = self._settings, self._settings.segmenter == "threshold"
        mapped = rig.boxes_to_visible(regions.boxes)
        searched = np.flatnonzero(is_in_frame(mapped, visible))
        strong_count = np.count_nonzero(regions.scores[searched] >= settings.birth_score)
        searched = searched[: max(_MAX_REGIONS, strong_count)]
        centers, sizes = boxes.get_centers(mapped[searched]), boxes.get_sizes(mapped[searched])
        inflated = boxes.from_centers(centers, sizes * (1 + settings.inflation))
        factors = _HOT_REGION_HEIGHT_FACTORS if is_hot_region else _WINDOW_HEIGHT_FACTORS
        limits = get_height_range(visible, (_MIN_GUIDED_HEIGHT_PX, settings.max_visible_px))
        heights = np.clip(sizes.max(axis=1, keepdims=True) * factors, *limits)
        detected, dpm_scores, indices = dpm_search.search_regions(
            self._dpm, visible.color, inflated, heights, settings.parts_threshold
        )
        if not is_hot_region:  # a window contains at most one person
            best = np.sort(np.unique(indices, return_index=True)[1])
            detected, dpm_scores, indices = detected[best], dpm_scores[best], indices[best]
        priors = np.clip(regions.scores[searched[indices]], _SCORE_EPSILON, 1 - _SCORE_EPSILON)
        dpm_logits = self._dpm.logit_coefficients[0] * (dpm_scores - _NEUTRAL_DPM_SCORE)
        scores = sigmoid(np.log(priors / (1 - priors)) + dpm_logits)
        return Detections(detected, scores), searched[indices]

    def search_full_frame(self, visible: Frame) -> Detections:
        limits = self._settings.min_visible_px, self._settings.max_visible_px
        heights, min_score = get_height_range(visible, limits), self._settings.parts_threshold
        detected, scores = dpm_search.search_full_frame(
            self._dpm, visible.color, heights, min_score
        )
        slope, offset = self._dpm.logit_coefficients
        return Detections(detected, sigmoid(slope * scores + offset))


def get_height_range(frame: Frame, limits: HeightRange) -> HeightRange:
    """Return the person heights that the frame's pose allows, clipped to `limits`."""
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1.0]]) * frame.size
    lengths = person_px(frame.pose, frame.size, corners)
    if lengths is None:
        return limits
    low, high = np.clip(_POSE_HEIGHT_FACTORS * (lengths.min(), lengths.max()), *limits)
    return float(low), float(high)


def is_in_frame(source: Array, frame: Frame) -> Array:
    """Test the center of one box, or of each of many."""
    return boxes.is_center_inside(source.reshape(-1, 4), *frame.size)
