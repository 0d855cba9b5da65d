"""A translating, rotating window flown over a mosaic of real labeled stills.

The people, the clutter and the camera are real, and the ground is always new. Nobody moves, and
every observation of a person shows the same pixels, so tracking gains less than in real footage.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from warmtrace.core import boxes, homography
from warmtrace.core.errors import InputError
from warmtrace.core.frame import Camera
from warmtrace.core.types import Array, Boxes, Homography, ImageArray
from warmtrace.footage.images.decoder import read_image
from warmtrace.lab.evaluate.mot import MotTable
from warmtrace.lab.labels import LabeledImage
from warmtrace.lab.simulate import geometry, sensor
from warmtrace.lab.simulate.base import Simulation
from warmtrace.lab.simulate.flight import SHAKE_BAND_HZ, THERMAL
from warmtrace.lab.simulate.geometry import CameraPose, Optics
from warmtrace.lab.simulate.subtitles import EXACT, TelemetryErrors

_LATERAL_AMPLITUDE = 0.2  # in image diagonals
_MIN_VISIBLE_S = 0.5  # a person in view for less is an ignore region
_MIN_VISIBLE_FRACTION = 0.75  # and so is a more heavily cropped one


@dataclass(frozen=True, eq=False)
class _Mosaic:
    image: ImageArray
    boxes: Boxes
    is_person: Array  # else an ignore region


@dataclass(frozen=True, eq=False)
class Window(Simulation):
    """A nadir camera that flies north. A second pass flies back over the same ground."""

    stills: Sequence[LabeledImage]  # shuffled by the seed; each is used once at most
    duration_s: float = 20.0  # of all passes together
    passes: int = 1
    speed_m_s: float = 8.0
    yaw_amplitude_deg: float = 25.0  # to each side
    px_per_m: float = 11.0  # the stills' scale, which sets the height
    camera: Camera = "thermal"
    optics: Optics = THERMAL
    telemetry: TelemetryErrors | None = EXACT
    seed: int = 0

    @property
    def cameras(self) -> dict[Camera, Optics]:
        return {self.camera: self.optics}

    def get_camera_pose(self, camera: Camera, time_s: float) -> CameraPose:
        pass_s = self.duration_s / self.passes
        sample_times = time_s + np.linspace(-0.5, 0.5, 21)  # smooths the reversal
        flown_s = (pass_s - np.abs(sample_times % (2 * pass_s) - pass_s)).mean()
        phases = np.random.default_rng((self.seed, 9)).uniform(0, 2 * np.pi, 2)
        lateral, yaw = np.sin(2 * np.pi * time_s / np.array([29, 17]) + phases)
        shake = 0.08 * geometry.sample_smooth_noise((self.seed, 0), time_s, *SHAKE_BAND_HZ)
        return CameraPose(
            east_m=lateral * _LATERAL_AMPLITUDE * self._diagonal_px / self.px_per_m + shake[0],
            north_m=flown_s * self.speed_m_s + shake[1],
            height_m=self.optics.matrix[0, 0] / self.px_per_m,
            yaw_deg=yaw * self.yaw_amplitude_deg + shake[2],
        )

    def render_image(self, camera: Camera, frame_number: int) -> ImageArray:
        to_image = self._compute_mosaic_to_image(frame_number)
        # OpenCV may refuse to warp an image over 32,767 px long, so crop the rows in view.
        center = homography.transform_points(
            np.linalg.inv(to_image), np.array(self.optics.size) / 2
        )
        top = max(int(center[1] - self._diagonal_px), 0)
        rows = self._mosaic.image[top : top + 2 * self._diagonal_px]
        matrix = homography.to_opencv(to_image @ homography.make_translation(0, top))
        image = cv2.warpAffine(rows, matrix[:2], self.optics.size, flags=cv2.INTER_CUBIC)
        return sensor.apply_exposure(image, 1, 1.0, (self.seed, 8, frame_number))

    def truth(self, camera: Camera = "thermal") -> MotTable:
        mosaic, tables = self._mosaic, []
        for frame_number in self.get_frame_numbers(camera):
            full_boxes = homography.transform_boxes(
                self._compute_mosaic_to_image(frame_number), mosaic.boxes
            )
            clipped = boxes.clip_to_image(full_boxes, *self.optics.size)
            (visible,) = np.nonzero(boxes.compute_areas(clipped) >= 1)
            is_scored = mosaic.is_person & (
                boxes.compute_areas(clipped)
                >= _MIN_VISIBLE_FRACTION * boxes.compute_areas(full_boxes)
            )
            tables.append(
                np.c_[
                    np.full(len(visible), frame_number),
                    visible + 1,
                    clipped[visible],
                    is_scored[visible],
                ]
            )
        rows = MotTable.from_array(np.vstack(tables))
        visible_frame_counts = np.bincount(rows.ids, rows.scores)
        rows.scores[visible_frame_counts[rows.ids] < _MIN_VISIBLE_S * self.optics.fps] = 0
        return rows

    def get_local_positions(self, time_s: float) -> dict[int, tuple[float, float]]:
        centers = homography.transform_points(
            self._mosaic_to_ground, boxes.get_centers(self._mosaic.boxes)
        )
        (people,) = np.nonzero(self._mosaic.is_person)
        return {int(index) + 1: tuple(centers[index].tolist()) for index in people}

    @property
    def _diagonal_px(self) -> int:
        """With a margin for the shake."""
        return int(math.hypot(*self.optics.size) + self.px_per_m)

    @property
    def _size_px(self) -> tuple[int, int]:
        flown_px = self.duration_s / self.passes * self.speed_m_s * self.px_per_m
        return int((1 + 2 * _LATERAL_AMPLITUDE) * self._diagonal_px), int(
            flown_px
        ) + self._diagonal_px

    @property
    def _mosaic_to_ground(self) -> Homography:
        width, length = self._size_px
        to_start = homography.make_translation(-width / 2, self._diagonal_px / 2 - length)
        return homography.make_scaling(1 / self.px_per_m, -1 / self.px_per_m) @ to_start

    def _compute_mosaic_to_image(self, frame_number: int) -> Homography:
        view = self.get_camera_pose(self.camera, self.get_capture_time_s(self.camera, frame_number))
        matrix = view.compute_ground_to_image(self.optics) @ self._mosaic_to_ground
        return matrix / matrix[2, 2]

    @cached_property
    def _mosaic(self) -> _Mosaic:
        """Rows of stills from the start northwards, each as high as its first still."""
        width, bottom = self._size_px
        image = np.zeros((bottom, width, 3)[: 2 if self.camera == "thermal" else 3], np.uint8)
        order = iter(np.random.default_rng(self.seed).permutation(len(self.stills)))
        labels, is_person, left, top = [], [], 0, bottom
        while bottom > 0:
            if (index := next(order, None)) is None:
                raise InputError(
                    f"{len(self.stills)} stills are too few for duration_s={self.duration_s}"
                )
            still = self.stills[index]
            frame = read_image(still.path, self.camera)
            tile = frame.grey if self.camera == "thermal" else frame.color
            if left == 0:
                top = max(bottom - len(tile), 0)
            tile = tile[: bottom - top, : width - left]
            image[top : top + len(tile), left : left + tile.shape[1]] = tile
            full_boxes = np.vstack([still.people, still.ignored])
            clipped = boxes.clip_to_image(full_boxes, tile.shape[1], len(tile))
            labels.append(clipped + np.array([left, top, left, top]))
            is_intact = boxes.compute_areas(clipped) >= _MIN_VISIBLE_FRACTION * boxes.compute_areas(
                full_boxes
            )
            is_person.append(is_intact & (np.arange(len(full_boxes)) < len(still.people)))
            if (left := left + tile.shape[1]) == width:
                left, bottom = 0, top
        return _Mosaic(image, np.vstack(labels), np.hstack(is_person))
