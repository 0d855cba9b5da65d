"""Simulated telemetry errors, and a writer of DJI enterprise subtitles."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from warmtrace.core.pose import Lens, Pose
from warmtrace.lab.simulate.geometry import (
    HOME_ALTITUDE_M,
    CameraPose,
    sample_smooth_noise,
    to_degrees,
)

START_CLOCK = datetime(2025, 6, 12, 14, 30)


@dataclass(frozen=True)
class TelemetryErrors:
    """Standard deviations of a flight's bias, which is drawn from its seed.

    On top of the bias come a slow drift of 40% of each, and a jitter of 10%.
    """

    position_m: float = 0.0  # east and north, each
    height_m: float = 0.0
    yaw_deg: float = 0.0
    tilt_deg: float = 0.0  # pitch and roll, each

    def simulate_pose(self, camera_pose: CameraPose, time_s: float, lens: Lens, seed: int) -> Pose:
        stds = np.repeat(
            [self.position_m, self.height_m, self.yaw_deg, self.tilt_deg], [2, 1, 1, 2]
        )
        values = np.array(list(vars(camera_pose).values()), float)
        if stds.any():
            bias = np.random.default_rng((seed, 1)).standard_normal(6)
            drift, jitter = (
                sample_smooth_noise((seed, 2), time_s, 0.004, 0.05),
                sample_smooth_noise((seed, 3), time_s, 1, 5),
            )
            values += stds * (bias + 0.4 * drift + 0.1 * jitter)
        east, north, height, yaw, pitch, roll = values.tolist()
        latitude, longitude = to_degrees(east, north)
        return Pose(
            latitude=latitude,
            longitude=longitude,
            height_m=height,
            altitude_m=HOME_ALTITUDE_M + height,
            yaw_deg=(yaw + 180) % 360 - 180,
            pitch_deg=pitch,
            roll_deg=roll,
            lens=lens,
            clock=START_CLOCK + timedelta(seconds=time_s),
        )


EXACT = TelemetryErrors()
REALISTIC = TelemetryErrors(position_m=1.5, height_m=1.0, yaw_deg=2.0, tilt_deg=0.5)


def write_subtitles(path: Path, poses: Iterable[Pose], fps: float, focal_35mm: float) -> None:
    """Write one cue per frame, with an M30T's precision."""
    with path.open("w", encoding="utf-8", newline="\n") as file:
        for frame_number, pose in enumerate(poses, 1):
            start_ms, end_ms = int((frame_number - 1) * 1000 / fps), int(frame_number * 1000 / fps)
            file.write(
                f"{frame_number}\n{_format_timestamp(start_ms)} --> {_format_timestamp(end_ms)}\n"
                f'<font size="28">FrameCnt: {frame_number}, DiffTime: {end_ms - start_ms}ms\n'
                f"{f'{pose.clock:%Y-%m-%d %H:%M:%S.%f}'[:-3]}\n"
                f"[focal_len: {focal_35mm:.2f}] [dzoom_ratio: 1.00], "
                f"[latitude: {pose.latitude:.6f}] [longitude: {pose.longitude:.6f}] "
                f"[rel_alt: {pose.height_m:.3f} abs_alt: {pose.altitude_m:.3f}] "
                f"[gb_yaw: {pose.yaw_deg:.1f} gb_pitch: {pose.pitch_deg:.1f} "
                f"gb_roll: {pose.roll_deg:.1f}] </font>\n\n"
            )


def _format_timestamp(ms: int) -> str:
    return f"{ms // 3600000:02}:{ms // 60000 % 60:02}:{ms // 1000 % 60:02},{ms % 1000:03}"
