"""A tracked frame from stock OpenCV components: SIFT and RANSAC, `CascadeClassifier`, and MIL."""

import tempfile
from pathlib import Path

import cv2
import numpy as np

from warmtrace.core.frame import FramePair
from warmtrace.methods.heattrack.lbp import WINDOW_SIZE, Cascade


def convert_cascade(cascade: Cascade):
    """OpenCV starts each stage from zero, so each stage repeats the earlier stumps."""

    def join_numbers(numbers) -> str:
        return " ".join(map(str, numbers))

    stumps = [
        f"<_><internalNodes>0 -1 {index} {join_numbers(subset.view('<i4'))}</internalNodes>"
        f"<leafValues>{join_numbers(leaves.astype(float))}</leafValues></_>"
        for index, (subset, leaves) in enumerate(zip(cascade.subsets, cascade.leaves, strict=True))
    ]
    stages = "\n".join(
        f"<_><maxWeakCount>{end}</maxWeakCount><stageThreshold>{threshold}</stageThreshold>"
        f"<weakClassifiers>{chr(10).join(stumps[:end])}</weakClassifiers></_>"
        for end, threshold in zip(
            cascade.stage_ends, cascade.stage_thresholds.astype(float), strict=True
        )
    )
    features = "\n".join(f"<_><rect>{join_numbers(block)}</rect></_>" for block in cascade.blocks)
    with tempfile.TemporaryDirectory() as directory:
        (path := Path(directory, "cascade.xml")).write_text(
            '<?xml version="1.0"?>\n<opencv_storage><cascade><stageType>BOOST</stageType>'
            f"<featureType>LBP</featureType><height>{WINDOW_SIZE[1]}</height><width>{WINDOW_SIZE[0]}</width>"
            "<featureParams><maxCatCount>256</maxCatCount></featureParams>\n"
            f"<stages>{stages}</stages><features>{features}</features></cascade></opencv_storage>\n"
        )
        return cv2.CascadeClassifier(str(path))


class SiftMotion:
    def __init__(self) -> None:
        self._sift, self._previous = cv2.SIFT.create(100), None

    def estimate_step(self, pair: FramePair):
        previous, self._previous = (
            self._previous,
            self._sift.detectAndCompute(pair.visible.grey, None),
        )
        if previous is None:
            return None
        matches = cv2.BFMatcher(cv2.NORM_L2, True).match(previous[1], self._previous[1])
        pairs = np.array(
            [(previous[0][m.queryIdx].pt, self._previous[0][m.trainIdx].pt) for m in matches]
        )
        return cv2.findHomography(pairs[:, 0], pairs[:, 1], cv2.RANSAC)[0]
