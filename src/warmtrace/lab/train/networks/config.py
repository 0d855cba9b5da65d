"""What one camera's training run is given."""

from dataclasses import dataclass
from pathlib import Path

from warmtrace.core.frame import Camera


@dataclass(frozen=True)
class DatasetSource:
    path: Path  # a COCO file or a YOLO data set
    weight: float = 1.0  # relative sampling probability
    is_pseudo_thermal: bool = False  # visible images, to be converted


@dataclass(frozen=True)
class TrainingConfig:
    camera: Camera
    sources: tuple[DatasetSource, ...]
    proposal_steps: int
    verifier_steps: int
    excluded_groups: tuple[str, ...] = ()
    initial_directory: Path | None = None  # of networks that this trainer made
    imagenet_path: Path | None = None  # backbone weights for the verifier, in place of those
    synthetic_scenes: bool = True
