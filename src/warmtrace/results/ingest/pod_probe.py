"""Measurement of the probability of detection (POD), on people composited into real frames."""

import math
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import cv2
import numpy as np

from warmtrace.core import boxes
from warmtrace.core.detections import LIKELY_SCORE, Detections
from warmtrace.core.frame import Camera, Frame, FramePair
from warmtrace.core.settings import Settings
from warmtrace.core.types import Array, ImageArray
from warmtrace.detection.loading import load_networks
from warmtrace.detection.proposal import ProposalNetwork
from warmtrace.detection.thermal_contrast import compute_contrast_deficits
from warmtrace.imaging.compositing import composite_person
from warmtrace.imaging.pyramid import ImagePyramid
from warmtrace.imaging.scene_statistics import estimate_body_contrast, measure_scene

if TYPE_CHECKING:
    from warmtrace.pipeline import Pipeline

_CROP_PX = 64
# People outside these sizes are rescaled, as by the detector.
_MIN_PERSON_PX, _MAX_PERSON_PX = 12, 36
_ENLARGED_SCALE = 1.5
# The proposal score that predicts a `likely` detection. Verifying each probe would cost too much.
_HIT_SCORE = 0.04
_CONTRAST_DEFICIT_WEIGHT = 2.1  # logits; the detector, too, lowers the score of a faint person


class PodProbe:
    """Tests one camera with the search's own method. It never modifies a frame."""

    def __init__(self, camera: Camera, settings: Settings, device: str = "cpu") -> None:
        self._camera, self._settings, self._device = camera, settings, device
        self._rng = np.random.default_rng(0)

    def probe_frame(
        self, frame: Frame, points: Array, person_sizes_px: Array, depressions_deg: Array
    ) -> Array:
        """Return whether a person is detected at each of (n, 2) `points`."""
        pyramid = ImagePyramid(frame.grey)
        scene = measure_scene(frame.grey, pyramid)
        image, contrast = frame.grey, None
        if self._camera == "thermal":
            size_px = float(np.median(person_sizes_px))
            contrast = estimate_body_contrast(scene, pyramid, size_px, frame.temperatures_c)
        else:
            image = frame.color

        def composite(target: ImageArray, center: Array, index: int) -> Array:
            size_px, depression_deg = person_sizes_px[index], depressions_deg[index]
            return composite_person(
                target, center, size_px, depression_deg, scene, contrast, self._rng
            )

        if self._settings.method != "fused":
            image = image.copy()
            people = [composite(image, point, index) for index, point in enumerate(points)]
            detections = self._detect_with_method(frame, image)
            return np.array([_is_hit(detections, box, LIKELY_SCORE) for box in people])

        crops, people = [], []
        for index, point in enumerate(points):
            side_px = round(_CROP_PX / _get_detection_scale(person_sizes_px[index]))
            corner = np.clip(point - side_px / 2, 0, np.maximum(np.array(frame.size) - side_px, 0))
            center = (corner.round() + (side_px - 1) / 2).tolist()
            crop = cv2.getRectSubPix(image, (side_px, side_px), center)
            people.append(composite(crop, point - corner.round(), index) * _CROP_PX / side_px)
            interpolation = cv2.INTER_AREA if side_px > _CROP_PX else cv2.INTER_LINEAR
            crops.append(cv2.resize(crop, (_CROP_PX, _CROP_PX), interpolation=interpolation))
        results = zip(self._network.detect_crops(crops), crops, people, strict=True)
        return np.array(
            [
                _is_hit(detections, box, _compute_hit_score(crop, box))
                for detections, crop, box in results
            ]
        )

    @cached_property
    def _network(self) -> ProposalNetwork:
        return load_networks(self._camera, self._settings.fused.models, 1, self._device).proposal

    @cached_property
    def _pipeline(self) -> Pipeline:
        from warmtrace.pipeline import Pipeline

        return Pipeline(self._settings)

    def _detect_with_method(self, frame: Frame, image: ImageArray) -> Detections:
        if self._camera == "thermal":
            pair = FramePair(frame.time_s, thermal=replace(frame, grey=image))
        else:
            copy = Frame.from_bgr(frame.time_s, frame.number, image, frame.pose)
            pair = FramePair(frame.time_s, visible=copy)
        return self._pipeline.detect_pair(pair).get(self._camera, Detections.empty())


def _get_detection_scale(person_px: float) -> float:
    return _ENLARGED_SCALE if person_px < _MIN_PERSON_PX else min(_MAX_PERSON_PX / person_px, 1)


def _compute_hit_score(crop: ImageArray, box: Array) -> float:
    if crop.ndim == 3:
        return _HIT_SCORE
    (deficit,) = compute_contrast_deficits(crop, box.clip(0, _CROP_PX - 1)[None])
    odds = _HIT_SCORE / (1 - _HIT_SCORE) * math.exp(_CONTRAST_DEFICIT_WEIGHT * deficit)
    return odds / (1 + odds)


def _is_hit(detections: Detections, box: Array, min_score: float) -> bool:
    """Whether a confident detection is centered within half the person's length of them."""
    distances_px = np.hypot(*(boxes.get_centers(detections.boxes) - boxes.get_centers(box)).T)
    is_near = distances_px <= boxes.get_sizes(box).max() / 2 + 2
    return bool((is_near & (detections.scores >= min_score)).any())
