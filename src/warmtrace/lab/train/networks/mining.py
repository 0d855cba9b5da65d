"""Hard negative mining: a proposal network's false positives in whole training images."""

import numpy as np

from warmtrace.core import boxes
from warmtrace.core.types import Array
from warmtrace.detection.proposal import ProposalNetwork
from warmtrace.lab.train.augmentation.sample import Sample

_MAX_PER_IMAGE = 16
_MAX_PERSON_IOU = 0.15
_SCORE_EXPONENT = 1.5  # of the sampling weight


class HardNegatives:
    """The false positives of one data set."""

    def __init__(self, network: ProposalNetwork, samples: list[Sample]) -> None:
        self._entries: list[tuple[Sample, Array]] = []
        scores: list[float] = []
        for sample in samples:
            detections = network.detect(sample.image)
            iou = boxes.compute_iou(detections.boxes, sample.people).max(1, initial=0)
            ignored_area = boxes.compute_intersection_areas(detections.boxes, sample.ignored).sum(1)
            detections = detections[(iou < _MAX_PERSON_IOU) & (ignored_area == 0)][:_MAX_PER_IMAGE]
            self._entries += [(sample, box) for box in detections.boxes]
            scores += detections.scores.tolist()
        self._cdf = np.cumsum(np.power(scores, _SCORE_EXPONENT))

    def __len__(self) -> int:
        return len(self._entries)

    def sample_box(self, rng: np.random.Generator) -> tuple[Sample, Array]:
        """Higher scores are drawn more often."""
        return self._entries[np.searchsorted(self._cdf, rng.random() * self._cdf[-1])]
