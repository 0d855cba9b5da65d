"""Receiving and decoding one live stream, with reconnection. Only the latest frame is kept."""

import errno
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import av
from av.container import InputContainer
from av.stream import Stream

from warmtrace.core.errors import InputError
from warmtrace.core.pose import Pose
from warmtrace.footage.files import MAX_PIXELS
from warmtrace.footage.streams.endpoint import READ_TIMEOUT_S, Endpoint, describe_error
from warmtrace.telemetry.formats.klv import KlvDecoder

# Connection
CONNECT_TIMEOUT_S = 8.0  # for an endpoint that has never connected
_MIN_RETRY_DELAY_S, _MAX_RETRY_DELAY_S = 0.1, 1.0
_DEVICE_POLL_S = 0.005
_JOIN_TIMEOUT_S = 4.0
# Packet queue
_MAX_BACKLOG_S = 0.5  # with a longer backlog the decoder skips to the next key frame
_MAX_QUEUED_PACKETS = 600
# Timestamps
_MAX_CLOCK_DRIFT_S = 1.0  # with more, the stream clock is reset to the arrival time
_MIN_FRAME_INTERVAL_S = 1e-3
_MAX_POSE_AGE_S = 1.5


class _QueuedPacket(NamedTuple):
    packet: av.Packet
    decoder: av.VideoCodecContext
    arrival_time_s: float
    pose: Pose | None


@dataclass(frozen=True)
class ReceivedFrame:
    decoded: av.VideoFrame
    time_s: float  # the stream's timestamp, mapped to `time.monotonic`
    arrival_time_s: float  # `time.monotonic` when its packet arrived
    number: int
    pose: Pose | None


class StreamReceiver:
    """Demuxes on one thread and decodes on another, so that a slow consumer blocks neither.

    `frame_condition` guards `latest_frame` and is notified of each frame. Receivers may share it.
    """

    def __init__(
        self,
        endpoint: Endpoint,
        frame_condition: threading.Condition,
        notify: Callable[[str], None],
    ) -> None:
        self._endpoint, self._frame_condition, self._notify = endpoint, frame_condition, notify
        self.latest_frame: ReceivedFrame | None = None
        self.received_count = 0
        self.dropped_count = 0
        self.disconnect_count = 0
        self.last_arrival_s = -math.inf
        self.error_reason = "no answer"
        self._packets: deque[_QueuedPacket] = deque()
        self._queue_condition = threading.Condition()
        self._closed = threading.Event()
        self._start_time_s = time.monotonic()
        self._has_connected = self._is_receiving = False
        self._announced_decoder: av.VideoCodecContext | None = None  # identifies a connection
        self._failure: BaseException | None = None
        self._threads = [
            threading.Thread(target=self._run_worker, args=[worker], daemon=True)
            for worker in (self._receive_packets, self._decode_packets)
        ]
        if endpoint.is_listener:
            notify(f"{endpoint.label}: waiting for video")
        for thread in self._threads:
            thread.start()

    def raise_if_failed(self) -> None:
        """Raise a worker thread's exception, or InputError if connecting has timed out."""
        if self._failure is not None:
            raise self._failure
        # The timeout is checked here because a DNS lookup can block the worker for much longer.
        is_connecting = not (self._has_connected or self._endpoint.is_listener)
        if is_connecting and time.monotonic() - self._start_time_s > CONNECT_TIMEOUT_S:
            raise InputError(f"{self._endpoint.label}: {self.error_reason}")

    def pop_latest_frame(self) -> ReceivedFrame | None:
        with self._frame_condition:
            frame, self.latest_frame = self.latest_frame, None
        return frame

    def close(self) -> None:
        self._closed.set()
        with self._queue_condition:
            self._queue_condition.notify()
        for thread in self._threads:
            thread.join(_JOIN_TIMEOUT_S)

    def _run_worker(self, worker: Callable[[], None]) -> None:
        try:
            worker()
        except BaseException as error:  # raised again in the consumer by `raise_if_failed`
            self._failure = error

    def _receive_packets(self) -> None:
        retry_delay_s, extended_probe = _MIN_RETRY_DELAY_S, False
        while not self._closed.is_set():
            try:
                with self._endpoint.open(extended_probe) as container:
                    if container.streams.video and container.streams.video[0].codec_context:
                        self._has_connected = True
                        self._read_container(container)
                        self.error_reason = "the stream ended"
                    else:
                        self.error_reason, extended_probe = "the stream has no video track", True
            except (av.FFmpegError, OSError) as error:
                self.error_reason = describe_error(error)
                if not self._has_connected and self._is_permanent_error(error):
                    # Not chained, because PyAV's message contains the password.
                    raise InputError(f"{self._endpoint.label}: {self.error_reason}") from None
            if self._is_receiving and not self._closed.is_set():
                self._is_receiving, retry_delay_s = False, _MIN_RETRY_DELAY_S
                self.disconnect_count += 1
                self._notify(f"{self._endpoint.label}: lost ({self.error_reason}); reconnecting")
            self._closed.wait(retry_delay_s)
            retry_delay_s = min(2 * retry_delay_s, _MAX_RETRY_DELAY_S)

    def _is_permanent_error(self, error: Exception) -> bool:
        if isinstance(error, av.error.HTTPUnauthorizedError | av.error.HTTPForbiddenError):
            return True
        bind_errors = (errno.EADDRINUSE, errno.EADDRNOTAVAIL, errno.EACCES, errno.EIO)
        return self._endpoint.is_listener and getattr(error, "errno", None) in bind_errors

    def _read_container(self, container: InputContainer) -> None:
        video = container.streams.video[0]
        decoder = video.codec_context
        decoder.thread_count = 1  # each additional thread adds one frame of latency
        decoder.options = {"max_pixels": str(MAX_PIXELS)}
        klv_decoder, pose, pose_time_s = KlvDecoder(), None, -math.inf
        klv_streams = [stream for stream in container.streams.data if stream.name == "klv"]
        for packet in self._demux_packets(container, [video, *klv_streams[:1]]):
            now_s = time.monotonic()
            if self._closed.is_set():
                return
            if packet.stream_index != video.index:
                if (new_pose := klv_decoder.feed(bytes(packet))) is not None:
                    pose, pose_time_s = new_pose, now_s
            elif packet.size:
                recent_pose = pose if now_s - pose_time_s < _MAX_POSE_AGE_S else None
                self._enqueue_packet(_QueuedPacket(packet, decoder, now_s, recent_pose))

    def _demux_packets(
        self, container: InputContainer, streams: Sequence[Stream]
    ) -> Iterator[av.Packet]:
        """Retry on EAGAIN, which a capture device returns until its next frame is ready."""
        last_packet_s = time.monotonic()
        while not self._closed.is_set():
            try:
                for packet in container.demux(*streams):
                    last_packet_s = time.monotonic()
                    yield packet
                return
            except BlockingIOError:
                if time.monotonic() - last_packet_s > READ_TIMEOUT_S:
                    raise
                self._closed.wait(_DEVICE_POLL_S)

    def _enqueue_packet(self, item: _QueuedPacket) -> None:
        with self._queue_condition:
            packets = self._packets
            backlog_s = item.arrival_time_s - packets[0].arrival_time_s if packets else 0.0
            can_skip = backlog_s > _MAX_BACKLOG_S and item.packet.is_keyframe
            if can_skip or len(packets) >= _MAX_QUEUED_PACKETS:
                self.received_count += len(packets)
                self.dropped_count += len(packets)
                packets.clear()
            packets.append(item)
            self._queue_condition.notify()

    def _decode_packets(self) -> None:
        time_s, pts_s = -math.inf, math.nan
        while True:
            with self._queue_condition:
                self._queue_condition.wait_for(lambda: self._packets or self._closed.is_set())
                if self._closed.is_set():
                    return
                item = self._packets.popleft()
            frames = []
            with suppress(av.FFmpegError):  # after packet loss, decoding resumes at a key frame
                frames = item.decoder.decode(item.packet)
            for decoded in frames:
                previous_pts_s, pts_s = pts_s, math.nan if decoded.time is None else decoded.time
                # Arrival times have jitter and timestamps can restart, so each corrects the other.
                expected_s = time_s + pts_s - previous_pts_s
                drift_s = item.arrival_time_s - expected_s
                is_continuous = pts_s > previous_pts_s and 0 <= drift_s < _MAX_CLOCK_DRIFT_S
                time_s = max(
                    expected_s if is_continuous else item.arrival_time_s,
                    time_s + _MIN_FRAME_INTERVAL_S,
                )
                self._publish_frame(decoded, time_s, item)

    def _publish_frame(self, decoded: av.VideoFrame, time_s: float, item: _QueuedPacket) -> None:
        if not self._is_receiving and item.decoder is not self._announced_decoder:
            self._is_receiving, self._announced_decoder = True, item.decoder
            self._notify(f"{self._endpoint.label}: receiving {decoded.width}x{decoded.height}")
        with self._frame_condition, self._queue_condition:
            self.received_count += 1
            self.dropped_count += self.latest_frame is not None
            self.latest_frame = ReceivedFrame(
                decoded, time_s, item.arrival_time_s, self.received_count, item.pose
            )
            self.last_arrival_s = item.arrival_time_s
            self._frame_condition.notify_all()
