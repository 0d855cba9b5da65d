"""A set of images as a source: separate photos, or video frames saved one per file."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from warmtrace.core.errors import InputError
from warmtrace.core.frame import Camera, Frame
from warmtrace.core.pose import Pose
from warmtrace.core.settings import Settings
from warmtrace.footage.failures import describe_failure
from warmtrace.footage.identity import MediaItem, compute_fingerprint, iterate_prefix_fingerprints
from warmtrace.footage.images.decoder import TruncatedImageError, read_image, read_image_pose
from warmtrace.footage.images.image_file import FINGERPRINT_PROBE_COUNT, ImageFile
from warmtrace.footage.images.timing import compute_timing
from warmtrace.footage.thermal.conversion import ThermalConverter

if TYPE_CHECKING:
    from warmtrace.telemetry.series import Telemetry

_TIME_TOLERANCE_S = 1e-6
_POSE_SAMPLE_COUNT = 8


class ImageSource:
    is_live = False

    def __init__(
        self, label: str, images: Sequence[ImageFile], camera: Camera, settings: Settings
    ) -> None:
        self.label, self.camera, self._settings = label, camera, settings
        timing = compute_timing(images, camera, settings.footage.fps)
        self.images, self._times_s = timing.images, timing.times_s
        self.frame_numbers = list(range(1, len(images) + 1))
        self.has_timestamps, self.has_stills = timing.has_timestamps, timing.has_stills
        self.frame_count: int | None = len(images)
        self.duration_s: float | None = timing.duration_s
        self.telemetry: Telemetry | None = None  # for images with no position of their own
        # The outcome of the last `read_frames`:
        self.errors: dict[Path, str] = {}
        self.unread_numbers: list[int] = []

    def read_frames(self, start_s: float = 0.0) -> Iterator[Frame]:
        converter = None if self.has_stills else ThermalConverter(self._settings.footage.palette)
        errors: dict[Path, str] = {}
        self.errors, self.unread_numbers = errors, []
        start_index = bisect_left(self._times_s, start_s - _TIME_TOLERANCE_S)
        for index in range(start_index, len(self.images)):
            path = self.images[index].path
            try:
                yield self.read_frame(index, converter)
            except TruncatedImageError as error:
                errors[path] = str(error)
                yield self._apply_timing(error.frame, index)
            except Exception as error:
                errors[path] = describe_failure(path, error)
                self.unread_numbers.append(self.frame_numbers[index])
        if errors:
            raise InputError("; ".join(errors.values()))

    def read_frame(self, index: int, converter: ThermalConverter | None = None) -> Frame:
        image = self.images[index]
        frame = read_image(image.path, self.camera, self._settings, converter, image.metadata)
        return self._apply_timing(frame, index)

    def sample_frames(self, times_s: Sequence[float]) -> list[Frame]:
        samples = []
        for time_s in times_s:
            nearest_index = int(np.abs(np.array(self._times_s) - time_s).argmin())
            with suppress(InputError):
                samples.append(self.read_frame(nearest_index))
        return samples

    def compute_fingerprint(self) -> str:
        paths = dict.fromkeys(image.path for image in self.images)
        return compute_fingerprint(paths, FINGERPRINT_PROBE_COUNT)

    def iterate_prefix_fingerprints(self) -> Iterator[tuple[str, int]]:
        first_frames: dict[Path, int] = {}
        for item in self.list_media():
            first_frames.setdefault(item.path, item.first_frame)
        digests = iterate_prefix_fingerprints(first_frames, FINGERPRINT_PROBE_COUNT)
        return zip(digests, first_frames.values(), strict=True)

    def list_media(self) -> list[MediaItem]:
        return [
            MediaItem(image.path, number, image.compute_fingerprint, image.compute_signature)
            for image, number in zip(self.images, self.frame_numbers, strict=True)
        ]

    def select_images(self, indices: Iterable[int]) -> Self:
        """Return a source of the images at `indices`, which keep their times and frame numbers."""
        subset, indices = copy(self), sorted(indices)
        subset.images = [self.images[index] for index in indices]
        subset.frame_numbers = [self.frame_numbers[index] for index in indices]
        subset._times_s = [self._times_s[index] for index in indices]
        subset.frame_count = len(indices)
        return subset

    def get_first_pose(self) -> Pose | None:
        """Return the first pose with a position, from a sample of the images."""
        first_pose = None
        for image in self.images[:: max(1, len(self.images) // _POSE_SAMPLE_COUNT)]:
            if image.metadata:
                pose = read_image_pose(image.path, image.metadata, self.camera, self._settings)
                if pose and pose.latitude is not None:
                    return pose
                first_pose = first_pose or pose
        return self.telemetry.get_first_pose() if self.telemetry else first_pose

    def _apply_timing(self, frame: Frame, index: int) -> Frame:
        time_s, pose = self._times_s[index], frame.pose
        if self.telemetry and (pose is None or pose.latitude is None):
            pose = self.telemetry.at(time_s) or pose
        if pose is None and (capture_time := self.images[index].capture_time):
            pose = Pose(clock=capture_time)
        number = self.frame_numbers[index]
        return replace(frame, time_s=time_s, number=number, is_still=self.has_stills, pose=pose)
