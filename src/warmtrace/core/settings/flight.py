"""Values that complete or override the telemetry."""

from dataclasses import dataclass

from warmtrace.core.errors import InputError
from warmtrace.core.settings.base import SettingsSection


@dataclass(frozen=True)
class FlightSettings(SettingsSection):
    # Horizontal fields of view.
    thermal_fov_deg: float | None = None
    visible_fov_deg: float | None = None
    # OpenCV's k1 and k2.
    thermal_distortion: tuple[float, float] | None = None
    visible_distortion: tuple[float, float] | None = None

    # Camera angles, for a camera that stayed at one attitude.
    gimbal_pitch_deg: float | None = None  # -90 is straight down
    gimbal_yaw_deg: float | None = None  # from north; by default, the airframe's heading
    fixed_mount: bool = False  # no gimbal: the camera tilts with the airframe

    # The camera's true attitude relative to the reported one: right, up and clockwise.
    boresight_deg: tuple[float, float, float] | None = None
    # The telemetry's time at the video's first frame, in seconds from the telemetry's start.
    clock_offset_s: float | None = None

    takeoff_latitude: float | None = None
    takeoff_longitude: float | None = None
    takeoff_elevation_m: float | None = None  # as the terrain file would give it
    ground_below_takeoff_m: float | None = None  # of the searched ground, when there is no terrain

    def __post_init__(self) -> None:
        self.require_range("thermal_fov_deg", 0.1, 170)
        self.require_range("visible_fov_deg", 0.1, 170)
        self.require_range("gimbal_pitch_deg", -90, 0)
        self.require_range("gimbal_yaw_deg", -360, 360)
        self.require_range("clock_offset_s", -86400, 86400)
        self.require_range("takeoff_latitude", -90, 90)
        self.require_range("takeoff_longitude", -180, 180)
        self.require_range("takeoff_elevation_m", -500, 9000)
        self.require_range("ground_below_takeoff_m", -5000, 5000)
        if (self.takeoff_latitude is None) != (self.takeoff_longitude is None):
            raise InputError("settings takeoff_latitude and takeoff_longitude go together")
        if self.fixed_mount and self.gimbal_pitch_deg is None:
            raise InputError("setting fixed_mount needs gimbal_pitch_deg, the mount's angle")
        for coefficients in (self.thermal_distortion, self.visible_distortion):
            if coefficients and max(map(abs, coefficients)) > 1:
                raise InputError(
                    f"distortion is {list(coefficients)}, but k1 and k2 must be from -1 to 1"
                )
