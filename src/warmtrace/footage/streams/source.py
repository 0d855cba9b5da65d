"""Live streams as sources, and as a feed of frame pairs."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, Self

from warmtrace.core.errors import InputError
from warmtrace.core.frame import Camera, Frame, FramePair
from warmtrace.core.pose import Pose
from warmtrace.core.settings import Settings
from warmtrace.footage.source import Recording
from warmtrace.footage.streams.endpoint import Endpoint
from warmtrace.footage.streams.receiver import ReceivedFrame, StreamReceiver
from warmtrace.footage.streams.url import redact_url
from warmtrace.footage.video.conversion import FrameConverter
from warmtrace.telemetry.overrides import apply_flight_settings

if TYPE_CHECKING:
    from warmtrace.telemetry.live import LiveTelemetry

_READ_TIMEOUT_S = 0.1
_THERMAL_TIMEOUT_S = 0.3  # after this long without a thermal frame, visible frames go unpaired


class StreamSource:
    """A `Source` that connects when its frames are first read. Times count from then."""

    is_live = True
    has_stills = False
    frame_count: int | None = None
    duration_s: float | None = None

    def __init__(self, url: str, camera: Camera, settings: Settings, mavlink_url: str = "") -> None:
        self.endpoint = Endpoint.parse(url)
        self.label = self.endpoint.label
        self.camera, self.settings, self.mavlink_url = camera, settings, mavlink_url

    def read_frames(self, start_s: float = 0.0) -> Iterator[Frame]:
        """Yield the latest frame on each iteration, without end."""
        with LiveFeed({self.camera: self}) as feed:
            while True:
                if (pair := feed.read_pair()) and pair.time_s >= start_s:
                    yield pair.frames[self.camera]

    def sample_frames(self, times_s: Sequence[float]) -> list[Frame]:
        """Block until the last of `times_s`."""
        samples: list[Frame] = []
        sorted_times_s = sorted(times_s)
        for frame in self.read_frames() if times_s else ():
            if frame.time_s >= sorted_times_s[len(samples)]:
                samples.append(frame)
                if len(samples) == len(times_s):
                    break
        return samples

    def compute_fingerprint(self) -> str:
        return self.label


def create_live_recording(
    urls: Mapping[Camera, str], mavlink_url: str, settings: Settings
) -> Recording:
    if mavlink_url and not mavlink_url.lower().startswith(("udp:", "udpin:", "tcp:")):
        raise InputError(
            f"{redact_url(mavlink_url)}: a stream needs live telemetry, such as udp://0.0.0.0:14550"
        )
    sources = {
        camera: StreamSource(url, camera, settings, mavlink_url) for camera, url in urls.items()
    }
    name = datetime.now().strftime("live-%Y%m%d-%H%M%S")
    return Recording(name, sources.get("thermal"), sources.get("visible"))


class LiveFeed:
    """One or two streams on a common clock, with poses from their KLV or from MAVLink."""

    def __init__(
        self,
        sources: Mapping[Camera, StreamSource],
        notify: Callable[[str], None] = lambda _: None,
    ) -> None:
        first_source = next(iter(sources.values()))
        self._settings = first_source.settings
        self._mavlink: LiveTelemetry | None = None
        if first_source.mavlink_url:
            from warmtrace.telemetry.live import open_live_telemetry

            self._mavlink = open_live_telemetry(first_source.mavlink_url, self._settings.flight)
        self._frame_condition = threading.Condition()
        palette = self._settings.footage.palette
        self._converters = {camera: FrameConverter(camera, palette) for camera in sources}
        self.receivers = {
            camera: StreamReceiver(source.endpoint, self._frame_condition, notify)
            for camera, source in sources.items()
        }
        self._origin_s: float | None = None
        self._time_s = 0.0
        self.arrival_time_s = 0.0  # `time.monotonic` when the last pair's reference frame arrived

    def read_pair(self) -> FramePair | None:
        """Return the latest frames, or None if none arrives within `_READ_TIMEOUT_S`."""
        with self._frame_condition:
            is_ready = self._frame_condition.wait_for(self._is_ready, _READ_TIMEOUT_S)
            for receiver in self.receivers.values():
                receiver.raise_if_failed()
            if not is_ready:
                return None
            received = {
                camera: frame
                for camera, receiver in self.receivers.items()
                if (frame := receiver.pop_latest_frame())
            }
        reference = received.get("thermal") or received["visible"]
        if self._origin_s is None:
            self._origin_s = min(frame.time_s for frame in received.values())
        self._time_s = max(self._time_s, reference.time_s - self._origin_s)
        self.arrival_time_s = reference.arrival_time_s
        frames = {
            camera: self._converters[camera](
                frame.decoded,
                max(frame.time_s - self._origin_s, 0),
                frame.number,
                self._get_pose(camera, frame),
                "",
            )
            for camera, frame in received.items()
        }
        return FramePair(self._time_s, frames.get("thermal"), frames.get("visible"))

    def close(self) -> None:
        for receiver in self.receivers.values():
            receiver.close()
        if self._mavlink:
            self._mavlink.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _is_ready(self) -> bool:
        """While the thermal stream is active, it sets the rate of pairs."""
        thermal = self.receivers.get("thermal")
        if thermal and time.monotonic() - thermal.last_arrival_s < _THERMAL_TIMEOUT_S:
            return thermal.latest_frame is not None
        return any(receiver.latest_frame for receiver in self.receivers.values())

    def _get_pose(self, camera: Camera, frame: ReceivedFrame) -> Pose:
        size = frame.decoded.width, frame.decoded.height
        pose = self._mavlink.get_latest_pose(camera, size) if self._mavlink else None
        if frame.pose and (pose is None or pose.latitude is None):
            pose = apply_flight_settings(frame.pose, camera, size, self._settings.flight)
        pose = pose or Pose()
        return pose if pose.clock else replace(pose, clock=datetime.now().astimezone())
