"""The methods' outputs: detections in one image, and tracks over time."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from warmtrace.core.frame import Camera
from warmtrace.core.types import Array, Boxes

Box = tuple[float, float, float, float]
"""Left, top, right, bottom."""
Tier = Literal["likely", "possible"]
TrackState = Literal["detected", "followed", "coasting"]
LIKELY_SCORE = 0.5
LISTED_SCORE = 0.1  # the minimum score of an entry in the list of people


def get_tier(score: float) -> Tier:
    return "likely" if score >= LIKELY_SCORE else "possible"


@dataclass(frozen=True, eq=False)
class Detections:
    boxes: Boxes
    scores: Array  # (n,), 0 to 1

    @classmethod
    def empty(cls) -> Detections:
        return cls(np.zeros((0, 4)), np.zeros(0))

    @classmethod
    def concatenate(cls, parts: list[Detections]) -> Detections:
        parts = [cls.empty(), *parts]
        return cls(np.vstack([p.boxes for p in parts]), np.concatenate([p.scores for p in parts]))

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, index: Array | slice) -> Detections:
        return Detections(self.boxes[index], self.scores[index])


@dataclass(frozen=True)
class Temperature:
    """From a calibrated thermal image."""

    peak_c: float  # the maximum inside a box
    background_c: float  # the median around it


@dataclass(frozen=True)
class Track:
    """One person or clue at one time. A box is None where its camera has no frame or no view."""

    id: int  # from 1; never reused within one pipeline
    score: float  # 0 to 1, from all evidence so far: the last report is final
    state: TrackState  # "coasting" is a prediction with no measurement
    thermal_box: Box | None = None
    visible_box: Box | None = None
    seen_by: tuple[Camera, ...] = ()  # the cameras whose detectors have detected this person so far
    detection_score: float = 0.0  # the detector's score in this frame; 0 unless "detected"
    overlay: bool = False  # fixed to the screen, like a logo
    same_as: int | None = None  # in its last report: the id of the track that it duplicates
    is_clue: bool = False  # a patch of a search color, not a person; never "likely"
    color: str | None = None  # the search color of a clue, or one that a person wears
    temperature: Temperature | None = None  # at its highest-scoring detection so far
    latitude: float | None = None  # WGS 84 degrees, where the pose gives a position
    longitude: float | None = None
    error_m: float | None = None  # the position's 95% radius

    @property
    def withdrawn(self) -> bool:
        """Whether the track is an overlay or a duplicate, and must not be listed."""
        return self.overlay or self.same_as is not None

    @property
    def tier(self) -> Tier:
        return get_tier(self.score)

    def get_box(self, camera: Camera) -> Box | None:
        return self.thermal_box if camera == "thermal" else self.visible_box
