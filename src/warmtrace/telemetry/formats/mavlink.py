"""The MAVLink messages that give a camera's pose, from a log or a live link."""

import math
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as dialect

from warmtrace.core.rotation import EulerAngles, quaternion_to_euler
from warmtrace.telemetry.channel import Channel
from warmtrace.telemetry.gimbal import YawFrame, get_yaw_frame
from warmtrace.telemetry.lenses import MAX_FOV_DEG
from warmtrace.telemetry.series import MSL_ALTITUDE_STD_M, Telemetry, is_valid_fix

_AUTOPILOT = dialect.MAV_COMP_ID_AUTOPILOT1
# Cameras, gimbals, and the id that STorM32 gimbals use by default.
_PAYLOAD_COMPONENTS = frozenset([*range(100, 106), 154, *range(171, 176), 67])
_THERMAL_STREAM_FLAG = 2
_FIX_3D = 3
_GIMBAL_TIMEOUT_S = 3.0
_ATTITUDE_TIMEOUT_S = 1.0


class MessageDecoder:
    """Adds one vehicle's messages to `telemetry`: those of the first that gives a position."""

    def __init__(self) -> None:
        self.telemetry = Telemetry(is_utc=True, altitude_error_m=MSL_ALTITUDE_STD_M, is_log=True)
        self._system_id: int | None = None
        self._attitude_source: tuple[int, int] | None = None  # system and component
        self._has_autopilot = False
        self._has_fix = True
        self._gimbal_source: tuple[int, int, int] | None = None  # priority, component and device
        self._gimbal_time_s = -math.inf
        # Payloads send some of these too, about themselves.
        self._airframe_handlers = {
            dialect.MAVLINK_MSG_ID_GLOBAL_POSITION_INT: self._handle_position,
            dialect.MAVLINK_MSG_ID_GPS_RAW_INT: self._handle_gps_status,
            dialect.MAVLINK_MSG_ID_ATTITUDE: self._handle_attitude,
            dialect.MAVLINK_MSG_ID_HOME_POSITION: self._handle_home,
            dialect.MAVLINK_MSG_ID_SYSTEM_TIME: self._handle_system_time,
        }
        self._handlers = self._airframe_handlers | {
            dialect.MAVLINK_MSG_ID_GIMBAL_DEVICE_ATTITUDE_STATUS: self._handle_gimbal_device,
            dialect.MAVLINK_MSG_ID_MOUNT_ORIENTATION: self._handle_mount_orientation,
            dialect.MAVLINK_MSG_ID_MOUNT_STATUS: self._handle_mount_status,
            dialect.MAVLINK_MSG_ID_VIDEO_STREAM_INFORMATION: self._handle_video_stream,
            dialect.MAVLINK_MSG_ID_VIDEO_STREAM_STATUS: self._handle_video_stream,
            dialect.MAVLINK_MSG_ID_CAMERA_FOV_STATUS: self._handle_fov_status,
            dialect.MAVLINK_MSG_ID_CAMERA_CAPTURE_STATUS: self._handle_capture_status,
        }

    def is_supported(self, message_id: int) -> bool:
        return message_id in self._handlers

    def handle_message(self, time_s: float, message: Any) -> None:
        message_id, component = message.get_msgId(), message.get_srcComponent()
        is_other_vehicle = self._system_id not in (None, message.get_srcSystem())
        if is_other_vehicle or not self.is_supported(message_id):
            return
        if message_id in self._airframe_handlers:
            if component in _PAYLOAD_COMPONENTS or (
                self._has_autopilot and component != _AUTOPILOT
            ):
                return
            self._has_autopilot = component == _AUTOPILOT
        self._handlers[message_id](time_s, message)

    def _handle_position(self, time_s: float, message: Any) -> None:
        position = message.lat / 1e7, message.lon / 1e7
        if not self._has_fix or not is_valid_fix(*position):
            return
        self._system_id = message.get_srcSystem()
        self._set_attitude_source(message)
        telemetry = self.telemetry
        telemetry.add_position(time_s, *position)
        telemetry.altitude.add_sample(time_s, message.alt / 1000)
        telemetry.height.add_sample(time_s, message.relative_alt / 1000)
        if message.hdg < 36000 and telemetry.airframe.find_nearest(time_s)[1] > _ATTITUDE_TIMEOUT_S:
            telemetry.airframe.add_sample(time_s, message.hdg / 100, math.nan, math.nan)

    def _handle_gps_status(self, time_s: float, message: Any) -> None:
        """Autopilots keep sending their last position after the fix is lost."""
        self._has_fix = message.fix_type >= _FIX_3D

    def _handle_attitude(self, time_s: float, message: Any) -> None:
        self._set_attitude_source(message)
        angles = map(math.degrees, (message.yaw, message.pitch, message.roll))
        self.telemetry.airframe.add_sample(time_s, *angles)

    def _set_attitude_source(self, message: Any) -> None:
        """Discard attitudes from a sender that was accepted before the autopilot was known."""
        source = message.get_srcSystem(), message.get_srcComponent()
        if source != self._attitude_source:
            self._attitude_source = source
            self.telemetry.airframe = Channel(is_circular=True)

    def _handle_home(self, time_s: float, message: Any) -> None:
        home = message.latitude / 1e7, message.longitude / 1e7
        if is_valid_fix(*home):
            self.telemetry.homes_by_altitude[round(message.altitude / 1000, 1)] = home

    def _handle_system_time(self, time_s: float, message: Any) -> None:
        self.telemetry.add_clock(time_s, message.time_unix_usec / 1e6)

    def _handle_gimbal_device(self, time_s: float, message: Any) -> None:
        if angles := quaternion_to_euler(*message.q):
            component = message.get_srcComponent()
            source = 0, component, getattr(message, "gimbal_device_id", 0)
            yaw_frame = get_yaw_frame(message.flags, is_from_autopilot=component == _AUTOPILOT)
            self._add_gimbal(time_s, source, angles, yaw_frame)

    def _handle_mount_orientation(self, time_s: float, message: Any) -> None:
        # A sender that predates `yaw_absolute` leaves it at zero.
        is_absolute = math.isfinite(message.yaw_absolute) and message.yaw_absolute != 0
        angles = message.yaw_absolute if is_absolute else message.yaw, message.pitch, message.roll
        source = 1, message.get_srcComponent(), 0
        self._add_gimbal(time_s, source, angles, "earth" if is_absolute else "vehicle")

    def _handle_mount_status(self, time_s: float, message: Any) -> None:
        angles = message.pointing_c / 100, message.pointing_a / 100, message.pointing_b / 100
        self._add_gimbal(time_s, (2, message.get_srcComponent(), 0), angles, "vehicle")

    def _add_gimbal(
        self, time_s: float, source: tuple[int, int, int], angles: EulerAngles, yaw_frame: YawFrame
    ) -> None:
        """Follow one gimbal, by the newest message type that it sends."""
        has_timed_out = time_s - self._gimbal_time_s > _GIMBAL_TIMEOUT_S
        if has_timed_out or self._gimbal_source is None or source <= self._gimbal_source:
            self._gimbal_source, self._gimbal_time_s = source, time_s
            self.telemetry.add_gimbal(time_s, angles, yaw_frame)

    def _handle_video_stream(self, time_s: float, message: Any) -> None:
        if 0 < message.hfov < MAX_FOV_DEG:
            camera = "thermal" if message.flags & _THERMAL_STREAM_FLAG else "visible"
            self.telemetry.fov_deg.setdefault(camera, Channel()).add_sample(time_s, message.hfov)

    def _handle_fov_status(self, time_s: float, message: Any) -> None:
        """Its quaternion is not used: older ArduPilot releases send that in the vehicle frame."""
        if 0 < message.hfov < MAX_FOV_DEG:
            source = message.get_srcComponent(), getattr(message, "camera_device_id", 0)
            channel = self.telemetry.unassigned_fov_deg.setdefault(source, Channel())
            channel.add_sample(time_s, message.hfov, message.vfov)

    def _handle_capture_status(self, time_s: float, message: Any) -> None:
        spans_s = self.telemetry.recording_spans_s
        span_count = len(spans_s)
        self.telemetry.add_recording_state(time_s, bool(message.video_status))
        if len(spans_s) > span_count:
            spans_s[-1] = time_s - message.recording_time_ms / 1000, time_s
