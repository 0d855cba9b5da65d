"""The same thermal stages, built from stock OpenCV components with the same weights."""

from functools import partial

import cv2
import numpy as np

from benchmarks.kummerle.clips import load_model
from warmtrace.core import boxes
from warmtrace.core.detections import Detections
from warmtrace.core.settings.kummerle import KummerleSettings
from warmtrace.core.types import Array, Boxes, ImageArray
from warmtrace.methods.kummerle import hog_classifier
from warmtrace.methods.kummerle.blobs import MIN_AREA_PX, MIN_THRESHOLD_COUNT, Blobs
from warmtrace.methods.kummerle.hog_classifier import HOG, MIN_SCORE

_PADDING_PX = 40


class StockDetector:
    def __init__(self) -> None:
        self._settings = settings = KummerleSettings()
        self._model = load_model(hog_classifier.THERMAL_MODEL)
        options = cv2.SimpleBlobDetector_Params()
        options.minThreshold = options.thresholdStep = settings.threshold_step
        options.maxThreshold, options.minRepeatability = 255, MIN_THRESHOLD_COUNT
        options.minArea, options.maxArea = MIN_AREA_PX, settings.max_height_px**2 / 2
        options.minDistBetweenBlobs = 3
        options.filterByColor = options.filterByConvexity = options.filterByInertia = False
        self._blob_detector = cv2.SimpleBlobDetector_create(options)
        sizes = [(side, side) for side in (HOG.block_size, HOG.block_stride, HOG.cell_size)]
        self._hog = cv2.HOGDescriptor(HOG.patch_size, *sizes, HOG.bin_count, _gammaCorrection=False)

    def detect_blobs(self, gray: ImageArray) -> Blobs:
        """OpenCV does not rank its blobs, so they are ranked by center-surround contrast."""
        keypoints = self._blob_detector.detect(cv2.GaussianBlur(gray, (3, 3), 0))
        centers = np.array([keypoint.pt for keypoint in keypoints]).reshape(-1, 2)
        x, y = centers.round().astype(int).T
        contrasts = cv2.blur(gray, (3, 3))[y, x].astype(int) - cv2.blur(gray, (25, 25))[y, x]
        order = np.argsort(-abs(contrasts))[: self._settings.max_blobs]
        return Blobs(centers[order] + 0.5, abs(contrasts[order]), contrasts[order] > 0)

    def classify_blobs(self, gray: ImageArray, blobs: Blobs) -> Detections:
        padded = cv2.copyMakeBorder(gray, *[_PADDING_PX] * 4, cv2.BORDER_REPLICATE)
        detected, margins = hog_classifier.classify_blobs(
            partial(self._score_boxes, padded),
            blobs,
            self._settings,
            self._model.score_to_margin(MIN_SCORE),
        )
        clipped = boxes.clip_to_image(detected, *gray.shape[::-1])
        return Detections(clipped, self._model.compute_scores(margins))

    def _score_boxes(self, padded: ImageArray, candidates: Boxes) -> Array:
        windows = hog_classifier.to_context_windows(candidates).reshape(-1, 4) + _PADDING_PX
        products = [
            self._hog.compute(cv2.resize(padded[top:bottom, left:right], HOG.patch_size))
            @ self._model.weights
            for left, top, right, bottom in windows.round().astype(int).tolist()
        ]
        return np.reshape(products, candidates.shape[:-1]) + self._model.bias
