"""Settings of the `kummerle` method."""

from dataclasses import dataclass

from warmtrace.core.settings.base import SettingsSection


@dataclass(frozen=True)
class KummerleSettings(SettingsSection):
    """docs/kummerle.md describes each setting."""

    models: str | None = None  # a directory from `warmtrace train`; None: the bundled models

    # Values from the paper.
    max_blobs: int = 200
    min_height_px: float = 6.0
    max_height_px: float = 36.0
    samples_across: int = 7  # per side of the visible sample grid; 0 skips that stage

    # Values that the paper does not give.
    threshold_step: int = 6  # gray levels between the blob detector's thresholds
    box_shift_heights: float = 0.2  # candidates are also shifted up and down; 0: centered only
    cold_penalty: float = 0.2  # subtracted from the margin of a blob colder than its surroundings
    contrast_bonus: float = 0.3  # times log contrast, added to a warm blob's centered boxes
    sparsity_bonus: float = 0.25  # times log(200 / blob count), added to every margin
    sample_spacing_px: float = 1.0  # in thermal pixels, whatever the visible camera's resolution
    detect_every_s: float = 0.25
    birth_score: float = 0.15
    search_heights: float = 0.75  # BING's search radius, in box heights
    visible_objectness: bool = False  # also rank BING's windows by the visible image
    learning_rate: float = 0.02  # 0 keeps the generic model
    loose_threshold: float = 1.0  # appearance distance, relative to the stored patch's std
    tight_threshold: float = 0.7
    threshold_decay: float = 0.8  # of the distance to tight_threshold, per identification
    lost_after_s: float = 0.5  # timeout with no update from BING or the detector
    unconfirmed_after_s: float = 1.0  # timeout with no detection

    def __post_init__(self) -> None:
        self.require_range("max_blobs", 1, 10_000)
        self.require_range("min_height_px", 4, 1000)
        self.require_range("max_height_px", self.min_height_px, 1000)
        self.require_range("samples_across", 0, 21)
        self.require_range("threshold_step", 2, 64)
        self.require_range("box_shift_heights", 0, 0.5)
        self.require_range("cold_penalty", -10, 10)
        self.require_range("contrast_bonus", 0, 10)
        self.require_range("sparsity_bonus", 0, 10)
        self.require_range("sample_spacing_px", 0, 50)
        self.require_range("detect_every_s", 0, 60)
        self.require_range("birth_score", 0.01, 1)
        self.require_range("search_heights", 0.25, 4)
        self.require_range("learning_rate", 0, 100)
        self.require_range("loose_threshold", 0, 10)
        self.require_range("tight_threshold", 0, self.loose_threshold)
        self.require_range("threshold_decay", 0, 0.99)
        self.require_range("lost_after_s", 0, 600)
        self.require_range("unconfirmed_after_s", self.detect_every_s, 600)
