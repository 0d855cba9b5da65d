"""A time series of poses, independent of the file format."""

import math
from bisect import bisect_right
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from warmtrace.core.pose import AltitudeDatum, Lens, Pose
from warmtrace.core.rotation import EulerAngles, wrap_degrees
from warmtrace.core.settings.flight import FlightSettings
from warmtrace.telemetry.channel import Channel, Values
from warmtrace.telemetry.gimbal import YawFrame, estimate_drift_std_deg, to_covering_std
from warmtrace.telemetry.lenses import allow_for_sensor_crop, match_lens_by_aspect
from warmtrace.telemetry.overrides import apply_flight_settings

if TYPE_CHECKING:
    from warmtrace.core.frame import Camera

EPOCH = datetime(1970, 1, 1)
MSL_ALTITUDE_STD_M = 4.0  # of a GNSS altitude
_METERS_PER_DEGREE = 111_200
_UNKNOWN_ANGLES = (math.nan,) * 3
_MAX_RANGE_AGE_S = 0.6  # laser ranges are discontinuous, so they are not interpolated

# Recognizing the take-off point.
_STATIONARY_SPEED_MPS = 1.0
_MAX_STATIONARY_HEIGHT_M, _MAX_MOVING_HEIGHT_M = 3.0, 0.3
_HOME_ALTITUDE_TOLERANCE_M = 1.0

# Timing error.
_INTERPOLATION_ERROR_FRACTION = 0.15  # of the time to the nearest sample
_LINEAR_TO_CIRCULAR_STD = 0.8  # gives a circular error with the same 95% radius


def is_valid_fix(latitude: float, longitude: float) -> bool:
    """Drones write zeros until they have a fix."""
    return abs(latitude) <= 90 and abs(longitude) <= 180 and (latitude, longitude) != (0, 0)


def compute_rounding_std_m(decimals: int) -> float:
    """Return the quantization error of degrees that are written with this many decimals."""
    return _METERS_PER_DEGREE * 10.0**-decimals / math.sqrt(12)


def _make_circular_channel() -> Channel:
    return Channel(is_circular=True)


@dataclass
class Telemetry:
    """Readers fill the channels, and callers use `at`. Units are those of `Pose`."""

    position: Channel = field(default_factory=_make_circular_channel)  # latitude, longitude
    height: Channel = field(default_factory=Channel)
    altitude: Channel = field(default_factory=Channel)
    above_ground: Channel = field(default_factory=Channel)
    camera: Channel = field(default_factory=_make_circular_channel)  # yaw, pitch, roll, or NaN
    airframe: Channel = field(default_factory=_make_circular_channel)
    lens: Channel = field(default_factory=Channel)  # focal_diagonals, focal_error
    laser_range: Channel = field(default_factory=Channel)
    clock: Channel = field(default_factory=Channel)  # seconds from EPOCH to this file's time zero
    # Horizontal fields of view by camera, for formats that give them without an image size.
    fov_deg: dict[str, Channel] = field(default_factory=dict)
    # Horizontal and vertical ones by sender, where the kind of camera is not stated.
    unassigned_fov_deg: dict[tuple[int, int], Channel] = field(default_factory=dict)

    is_utc: bool = False  # otherwise the clock is local time
    home: tuple[float, float] | None = None
    # Autopilots move their home. Its altitude identifies the one that a height refers to.
    homes_by_altitude: dict[float, tuple[float, float]] = field(default_factory=dict)
    start: tuple[float, float] | None = None
    altitude_datum: AltitudeDatum | None = None

    altitude_error_m: float | None = None
    rounding_std_m: float = 0.0
    timing_std_s: float = 0.1  # between a frame and the sample with the same timestamp
    has_35mm_lens: bool = False  # `lens` is from a nominal 35 mm equivalent
    has_yaw_drift: bool = False  # a small offset of gimbal yaw from the heading may be an error
    has_ambiguous_tilt: bool = False  # gimbal pitch and roll may be relative to the airframe

    is_log: bool = False  # its time base is the flight's, not a video's
    recording_spans_s: list[tuple[float, float]] = field(default_factory=list)
    offset_s: float = 0.0  # this file's time when the video's is zero
    is_alignment_uncertain: bool = False  # the video was not found in the log, or not confirmed
    # The camera that poses are requested for, its image size, and the user's settings.
    camera_context: tuple[Camera, tuple[int, int], FlightSettings] | None = None
    warnings: list[str] = field(default_factory=list)
    _was_recording: bool = False

    @property
    def channels(self) -> list[Channel]:
        channels = [value for value in vars(self).values() if isinstance(value, Channel)]
        return [*channels, *self.fov_deg.values(), *self.unassigned_fov_deg.values()]

    @property
    def duration_s(self) -> float:
        return max((c.times_s[-1] for c in self.channels if c.times_s), default=0.0)

    def add_position(self, time_s: float, latitude: float, longitude: float) -> None:
        if is_valid_fix(latitude, longitude):
            self.position.add_sample(time_s, latitude, longitude)
            self.start = self.start or (latitude, longitude)

    def add_clock(self, time_s: float, since_epoch_s: float) -> None:
        if 0 < since_epoch_s < 1e10:
            self.clock.add_sample(time_s, since_epoch_s - time_s)

    def add_recording_state(self, time_s: float, is_recording: bool) -> None:
        """A span ends at the first sample with `is_recording` false."""
        if self._was_recording:
            self.recording_spans_s[-1] = self.recording_spans_s[-1][0], time_s
        elif is_recording:
            self.recording_spans_s.append((time_s, time_s))
        self._was_recording = is_recording

    def add_gimbal(self, time_s: float, angles: EulerAngles, yaw_frame: YawFrame) -> None:
        yaw, pitch, roll = angles
        if yaw_frame == "unknown":
            yaw = math.nan
        elif yaw_frame != "earth":
            yaw += (self.airframe.interpolate(time_s) or _UNKNOWN_ANGLES)[0]
        self.has_ambiguous_tilt |= yaw_frame == "servo"
        if math.isfinite(pitch):
            self.camera.add_sample(time_s, yaw, pitch, roll)

    def infer_home(self) -> None:
        """Set `home` if the telemetry begins or ends on the ground."""
        for time_s in self.position.times_s[:1] + self.position.times_s[-1:]:
            height, position = self.height.interpolate(time_s), self.position.interpolate(time_s)
            if self.home is None and height and position:
                # Over a valley, a drone can pass through take-off level in full flight.
                is_stationary = self._get_speed_mps(time_s, position[0]) < _STATIONARY_SPEED_MPS
                max_height_m = _MAX_STATIONARY_HEIGHT_M if is_stationary else _MAX_MOVING_HEIGHT_M
                if abs(height[0]) <= max_height_m:
                    self.home = position[0], position[1]

    def get_first_pose(self) -> Pose | None:
        """Return the first pose with a position, else the first of any kind."""
        times_s = self.position.times_s[:1] or [c.times_s[0] for c in self.channels if c.times_s]
        return self.at(max(0.0, min(times_s) - self.offset_s)) if times_s else None

    def at(self, time_s: float) -> Pose | None:
        """Return the interpolated pose; None if the file has no sample near that time."""
        time_s += self.offset_s
        position, camera, airframe = (
            channel.interpolate(time_s) for channel in (self.position, self.camera, self.airframe)
        )
        height, altitude, zero_s = (
            _interpolate_scalar(c, time_s) for c in (self.height, self.altitude, self.clock)
        )
        if all(value is None for value in (position, camera, airframe, height, altitude, zero_s)):
            return None
        yaw, pitch, roll = (a if math.isfinite(a) else None for a in camera or _UNKNOWN_ANGLES)
        heading, airframe_pitch, airframe_roll = airframe or _UNKNOWN_ANGLES
        has_lean = math.isfinite(airframe_pitch + airframe_roll)
        clock = None if zero_s is None else EPOCH + timedelta(seconds=zero_s + time_s)
        range_index, range_age_s = self.laser_range.find_nearest(time_s)
        has_range = range_age_s < _MAX_RANGE_AGE_S
        pose = Pose(
            latitude=position[0] if position else None,
            longitude=wrap_degrees(position[1]) if position else None,
            height_m=height,
            altitude_m=altitude,
            yaw_deg=yaw,
            pitch_deg=pitch,
            roll_deg=roll,
            lens=self._get_lens(time_s),
            range_m=self.laser_range.samples[range_index][0] if has_range else None,
            clock=clock.replace(tzinfo=UTC) if clock and self.is_utc else clock,
            above_ground_m=_interpolate_scalar(self.above_ground, time_s),
            heading_deg=heading if math.isfinite(heading) else None,
            lean_deg=(airframe_pitch, airframe_roll) if has_lean else None,
            home=self._get_home(height, altitude),
            start=self.start,
            altitude_error_m=self.altitude_error_m,
            slip_m=self._get_position_std_m(time_s, position[0]) if position else 0.0,
            swing_deg=self._get_attitude_std_deg(time_s, camera, airframe),
            altitude_datum=self.altitude_datum,
        )
        return apply_flight_settings(pose, *self.camera_context) if self.camera_context else pose

    def _get_home(self, height: float | None, altitude: float | None) -> tuple[float, float] | None:
        if not self.homes_by_altitude or height is None or altitude is None:
            return self.home
        home_m = min(self.homes_by_altitude, key=lambda home_m: abs(altitude - height - home_m))
        is_match = abs(altitude - height - home_m) < _HOME_ALTITUDE_TOLERANCE_M
        return self.homes_by_altitude[home_m] if is_match else None

    def _get_lens(self, time_s: float) -> Lens | None:
        values = self.lens.interpolate(time_s)
        lens = Lens(values[0], focal_error=values[1]) if values else None
        if self.camera_context is None:
            return lens
        camera, size, _ = self.camera_context
        if channel := self.fov_deg.get(camera):
            return Lens.from_fov(_get_last_sample(channel, time_s)[0], *size)
        if lens:
            return allow_for_sensor_crop(lens, size) if self.has_35mm_lens else lens
        fovs_deg = [_get_last_sample(c, time_s) for c in self.unassigned_fov_deg.values()]
        return match_lens_by_aspect(fovs_deg, size)

    def _get_timing_std_s(self, time_s: float, channel: Channel) -> float:
        """Interpolation between samples is far more accurate than holding a value beyond them."""
        is_inside = channel.times_s[0] <= time_s <= channel.times_s[-1]
        fraction = _INTERPOLATION_ERROR_FRACTION if is_inside else 1
        return math.hypot(self.timing_std_s, fraction * channel.find_nearest(time_s)[1])

    def _get_speed_mps(self, time_s: float, latitude: float) -> float:
        north, east = self.position.compute_rates(time_s) or (0, 0)
        return _METERS_PER_DEGREE * math.hypot(north, east * math.cos(math.radians(latitude)))

    def _get_position_std_m(self, time_s: float, latitude: float) -> float:
        timing_std_s = self._get_timing_std_s(time_s, self.position)
        along_track_m = self._get_speed_mps(time_s, latitude) * timing_std_s
        return math.hypot(self.rounding_std_m, _LINEAR_TO_CIRCULAR_STD * along_track_m)

    def _get_attitude_std_deg(
        self, time_s: float, camera: Values | None, airframe: Values | None
    ) -> tuple[float, float]:
        yaw_std = pitch_std = 0.0
        channel = self.camera if camera else self.airframe
        if rates := channel.compute_rates(time_s):
            yaw_rate, pitch_rate, roll_rate = (abs(r) if math.isfinite(r) else 0.0 for r in rates)
            timing_std_s = self._get_timing_std_s(time_s, channel)
            # Straight down, yaw and roll can cancel.
            yaw_std = min(yaw_rate, abs(yaw_rate - roll_rate)) * timing_std_s
            pitch_std = pitch_rate * timing_std_s
        if camera and airframe:
            if self.has_yaw_drift:
                drift_std = estimate_drift_std_deg(camera[0], camera[2], airframe[0])
                yaw_std = math.hypot(yaw_std, drift_std)
            if self.has_ambiguous_tilt and math.isfinite(tilt := math.hypot(*airframe[1:])):
                pitch_std = math.hypot(pitch_std, to_covering_std(tilt))
        return yaw_std, pitch_std


def _interpolate_scalar(channel: Channel, time_s: float) -> float | None:
    values = channel.interpolate(time_s) if channel.times_s else None
    return values[0] if values else None


def _get_last_sample(channel: Channel, time_s: float) -> Values:
    """For a quantity that holds until it changes."""
    return channel.samples[max(0, bisect_right(channel.times_s, time_s) - 1)]
