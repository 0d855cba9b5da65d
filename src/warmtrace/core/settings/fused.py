"""Settings of the default method."""

from dataclasses import dataclass

from warmtrace.core.settings.base import SettingsSection


@dataclass(frozen=True)
class FusedSettings(SettingsSection):
    models: str | None = None  # a directory from `warmtrace train`; replaces the bundled networks
    key_frame_s: float = 0.24  # the maximum interval between thermal key frames
    sweep_s: float = 0.5  # the same for visible, beside a reliable thermal camera; else half
    start_score: float = 0.15  # lower-scoring detections extend tracks but start none
    memory_s: float = 10.0  # how long an undetected track is predicted

    def __post_init__(self) -> None:
        self.require_range("key_frame_s", 0.001, 10)
        self.require_range("sweep_s", 0.001, 10)
        self.require_range("start_score", 0, 1)
        self.require_range("memory_s", 0, 600)
