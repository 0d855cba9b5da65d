"""Settings of the `heattrack` method."""

from dataclasses import dataclass
from typing import Literal, get_args

from warmtrace.core.errors import InputError
from warmtrace.core.settings.base import SettingsSection

SegmenterName = Literal["lbp", "hog", "threshold"]
TrackerName = Literal["struck", "mil", "tld"]
StartCamera = Literal["thermal", "visible"]


@dataclass(frozen=True)
class HeatTrackSettings(SettingsSection):
    """docs/heattrack.md describes each setting."""

    models: str | None = None  # a directory from `warmtrace train`; None: the bundled models

    # Track only these boxes: left, top, right, bottom in the pixels of start_camera.
    start_boxes: tuple[tuple[float, float, float, float], ...] = ()
    start_camera: StartCamera = "thermal"
    start_s: float = 0.0

    # Values from the thesis.
    segmenter: SegmenterName = "lbp"
    inflation: float = 0.2
    hog_matching: bool = True
    key_points: int = 100
    visible_tracker: TrackerName = "struck"
    tracker_height_px: float = 50.0  # the visible tracker downscales a person to this height
    measurement_noise: float = 7.5  # Q, in square pixels
    process_noise: float = 0.01  # R, per frame at 15 fps
    histogram_gate: float = 0.4

    # Values that the thesis does not give.
    min_thermal_px: float = 13.0
    max_thermal_px: float = 160.0
    min_visible_px: float = 32.0  # of the full-frame search
    max_visible_px: float = 400.0
    parts_threshold: float = -0.6
    birth_score: float = 0.15
    detect_every_s: float = 0.25
    whole_search_every_s: float = 1.0
    lost_after_s: float = 4.0  # timeout with no detection

    def __post_init__(self) -> None:
        choices = {
            "segmenter": SegmenterName,
            "visible_tracker": TrackerName,
            "start_camera": StartCamera,
        }
        for name, literal_type in choices.items():
            if getattr(self, name) not in get_args(literal_type):
                raise InputError(
                    f"setting {name} must be one of {', '.join(get_args(literal_type))}"
                )
        for box in self.start_boxes:
            if len(box) != 4 or not (2 <= box[2] - box[0] < 1e5 and 2 <= box[3] - box[1] < 1e5):
                raise InputError(f"start box must be left, top, right, bottom in pixels, got {box}")
        self.require_range("start_s", 0, 1e6)
        self.require_range("inflation", 0, 3)
        self.require_range("key_points", 20, 2000)
        self.require_range("tracker_height_px", 8, 1000)
        self.require_range("measurement_noise", 1e-3, 1e4)
        self.require_range("process_noise", 0, 1e3)
        self.require_range("histogram_gate", -1, 1)
        self.require_range("min_thermal_px", 8, 2000)
        self.require_range("max_thermal_px", self.min_thermal_px, 2000)
        self.require_range("min_visible_px", 16, 4000)
        self.require_range("max_visible_px", self.min_visible_px, 4000)
        self.require_range("parts_threshold", -2, 2)
        self.require_range("birth_score", 0.01, 1)
        self.require_range("detect_every_s", 0, 60)
        self.require_range("whole_search_every_s", 0, 3600)
        self.require_range("lost_after_s", 0, 600)
