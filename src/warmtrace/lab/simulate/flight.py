"""A simulated flight: two cameras over generated ground, with exact ground truth."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from warmtrace.core import boxes, homography
from warmtrace.core.frame import Camera
from warmtrace.core.rig import Rig
from warmtrace.core.types import Array, Homography, ImageArray
from warmtrace.imaging.body_renderer import CANVAS_M
from warmtrace.lab.evaluate.mot import MotTable
from warmtrace.lab.simulate import geometry, sensor
from warmtrace.lab.simulate.base import Simulation
from warmtrace.lab.simulate.environment import (
    DAY,
    Condition,
    Environment,
    Tree,
    generate_environment,
)
from warmtrace.lab.simulate.geometry import CameraPose, Optics
from warmtrace.lab.simulate.people import Person
from warmtrace.lab.simulate.routes import Route
from warmtrace.lab.simulate.subtitles import EXACT, TelemetryErrors
from warmtrace.lab.simulate.texture import to_uint8

THERMAL = Optics((640, 512), focal_35mm=40.0, fps=30.0)
VISIBLE = Optics((1280, 720), focal_35mm=30.0, fps=25.0)
_MOUNT_PITCH_DEG, _MOUNT_ROLL_DEG = 0.6, 1.0  # of the visible camera, against the thermal
_TRANSITION_S = 1.0  # from one condition to the next
SHAKE_BAND_HZ = 0.4, 4.0
_THERMAL_NOISE_STD = 1.5  # gray levels
_MIN_VISIBLE_FRACTION = 0.5  # a person less visible than this is an ignore region

type TimeSpan = tuple[float, float]


@dataclass(frozen=True, eq=False)
class _RenderedPerson:
    """One person, ready to be composited into an image."""

    id: int
    box: Array
    region: tuple[slice, slice]
    layers: Array  # as in `Sprite`, in image pixels, with canopy occlusion applied
    visible_fraction: float  # of the body, after occlusion and cropping


@dataclass(frozen=True, eq=False)
class Flight(Simulation):
    """Vary one with `dataclasses.replace`. A person's id is their index in `people` plus 1."""

    route: Route
    people: tuple[Person, ...] = ()
    duration_s: float = 10.0
    conditions: tuple[tuple[float, Condition], ...] = ((0.0, DAY),)  # each with its start
    thermal: Optics | None = THERMAL
    visible: Optics | None = VISIBLE
    time_offset_s: float = 0.0  # as in Rig
    shake_deg: float = 0.15
    blurs: tuple[TimeSpan, ...] = ()
    freezes: tuple[TimeSpan, ...] = ()  # the thermal shutter closes and the last image repeats
    logo: bool = False  # and dead pixels, in thermal
    caption: str = ""
    trees: tuple[Tree, ...] = ()  # only these occlude people; random trees avoid them
    tree_cover: float = 0.1
    slope: tuple[float, float] = (0.0, 0.0)  # rise per meter east and north
    telemetry: TelemetryErrors | None = EXACT
    seed: int = 0

    @property
    def cameras(self) -> dict[Camera, Optics]:
        optics_by_camera: dict[Camera, Optics | None] = {
            "thermal": self.thermal,
            "visible": self.visible,
        }
        return {camera: optics for camera, optics in optics_by_camera.items() if optics}

    @cached_property
    def rig(self) -> Rig | None:
        if not (self.thermal and self.visible):
            return None
        thermal = CameraPose(0, 0, 0, 0, 0).compute_projection(self.thermal)
        visible = CameraPose(0, 0, 0, 0, _MOUNT_PITCH_DEG, _MOUNT_ROLL_DEG).compute_projection(
            self.visible
        )
        matrix = visible[:, :3] @ np.linalg.inv(thermal[:, :3])
        return Rig(matrix / matrix[2, 2], self.time_offset_s)

    def get_camera_pose(self, camera: Camera, time_s: float) -> CameraPose:
        camera_pose = self.route(time_s)
        yaw, pitch, roll = (
            self.shake_deg
            * geometry.sample_smooth_noise((self.seed, 0), time_s, *SHAKE_BAND_HZ)[:3]
        )
        if camera == "visible":
            pitch, roll = pitch + _MOUNT_PITCH_DEG, roll + _MOUNT_ROLL_DEG
        return replace(
            camera_pose,
            yaw_deg=camera_pose.yaw_deg + yaw,
            pitch_deg=camera_pose.pitch_deg + pitch,
            roll_deg=camera_pose.roll_deg + roll,
        )

    def get_local_positions(self, time_s: float) -> dict[int, tuple[float, float]]:
        return {
            person_id: person.get_position(time_s)
            for person_id, person in enumerate(self.people, 1)
        }

    def compute_ground_to_image(self, camera: Camera, frame_number: int) -> Homography:
        """Return the true homography from meters east and north to a frame's pixels."""
        camera_pose = self.get_camera_pose(
            camera,
            self.get_capture_time_s(camera, self._get_displayed_frame_number(camera, frame_number)),
        )
        return camera_pose.compute_ground_to_image(self.cameras[camera], self.slope)

    def truth(self, camera: Camera = "thermal") -> MotTable:
        width, height = self.cameras[camera].size
        return MotTable.from_array(
            [
                (
                    frame_number,
                    rendered.id,
                    *boxes.clip_to_image(rendered.box, width, height),
                    rendered.visible_fraction >= _MIN_VISIBLE_FRACTION,
                )
                for frame_number in self.get_frame_numbers(camera)
                for rendered in self._render_people(
                    camera, self._get_displayed_frame_number(camera, frame_number)
                )
            ]
        )

    def render_image(self, camera: Camera, frame_number: int) -> ImageArray:
        frame_number = self._get_displayed_frame_number(camera, frame_number)
        time_s = self.get_capture_time_s(camera, frame_number)
        before, after, progress = self._get_transition(time_s)
        blended = (1 - progress) * np.array(astuple(before)) + progress * np.array(astuple(after))
        condition = Condition(*blended)
        image = self._render_ground(camera, frame_number, after.sunshine)
        if camera == "thermal" and progress < 1 and before.sunshine != after.sunshine:
            previous_image = self._render_ground(camera, frame_number, before.sunshine)
            image = cv2.addWeighted(image, progress, previous_image, 1 - progress, 0)
        for rendered in self._render_people(camera, frame_number):
            background = np.atleast_3d(image[rendered.region])
            foreground, opacity = rendered.layers[..., :-1], rendered.layers[..., -1:]
            if camera == "thermal":
                contrast = condition.body_contrast * self.people[rendered.id - 1].warmth
                foreground = opacity * background.mean() + foreground * contrast
            background[:] = to_uint8(foreground + (1 - opacity) * background)
        if any(start <= time_s < end for start, end in self.blurs):
            image = sensor.apply_motion_blur(image)
        if camera == "thermal":
            image = sensor.apply_exposure(
                image, 1, _THERMAL_NOISE_STD, (self.seed, 8, frame_number)
            )
            if self.logo:
                sensor.draw_logo(image)
        else:
            if condition.smoke:
                image = sensor.add_smoke(image, condition.smoke, time_s)
            if condition.light < 1:
                image = sensor.apply_exposure(
                    image, condition.light, 3 - 2 * condition.light, (self.seed, frame_number)
                )
        if self.caption:
            sensor.draw_caption(image, self.caption)
        return image

    def write_terrain(self, path: Path) -> None:
        """Write the ground's elevation within 2 km of the take-off point as a GeoTIFF."""
        import rasterio

        cell_centers = np.linspace(-1990, 1990, 200)
        heights = self.slope[0] * cell_centers - self.slope[1] * cell_centers[:, None]
        south, north = (geometry.to_degrees(0, offset_m)[0] for offset_m in (-2000, 2000))
        west, east = (geometry.to_degrees(offset_m, 0)[1] for offset_m in (-2000, 2000))
        transform = rasterio.Affine((east - west) / 200, 0, west, 0, (south - north) / 200, north)
        with rasterio.open(
            path, "w", "GTiff", 200, 200, 1, "EPSG:4326", transform, "float32"
        ) as dataset:
            dataset.write(geometry.HOME_ALTITUDE_M + heights, 1)

    def _get_displayed_frame_number(self, camera: Camera, frame_number: int) -> int:
        """Return the frame whose image is displayed, which differs during a freeze."""
        for start, end in self.freezes if camera == "thermal" else ():
            if start <= self.get_capture_time_s(camera, frame_number) < end:
                return int(start * self.cameras[camera].fps) + 1
        return frame_number

    def _get_transition(self, time_s: float) -> tuple[Condition, Condition, float]:
        """Return the previous condition, the current one, and the progress from 0 to 1."""
        index = sum(start <= time_s for start, _ in self.conditions[1:])
        start, after = self.conditions[index]
        if index == 0:
            return after, after, 1.0
        return self.conditions[index - 1][1], after, min((time_s - start) / _TRANSITION_S, 1.0)

    @cached_property
    def _environment(self) -> Environment:
        # The same ground for any cameras and offset, so that their results can be compared.
        times = np.arange(-2, self.duration_s + 2.5, 0.5)
        corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * VISIBLE.size
        homographies = (
            self.route(time_s).compute_ground_to_image(VISIBLE, self.slope) for time_s in times
        )
        ground_points = np.vstack(
            [homography.transform_points(np.linalg.inv(v), corners) for v in homographies]
        )
        visited = {person.get_position(time_s) for person in self.people for time_s in times}
        clearings = np.array(sorted(visited)).reshape(-1, 2)
        return generate_environment(
            ground_points, clearings, self.trees, self.tree_cover, self.seed
        )

    def _render_ground(self, camera: Camera, frame_number: int, sunshine: float) -> ImageArray:
        ground = self._environment.get_texture(sunshine)
        texture = ground.thermal if camera == "thermal" else ground.visible
        return self._warp_texture(
            texture, self.compute_ground_to_image(camera, frame_number), self.cameras[camera].size
        )

    def _warp_texture(
        self, texture: ImageArray, from_ground: Homography, size: tuple[int, int]
    ) -> ImageArray:
        matrix = homography.to_opencv(from_ground @ self._environment.texture_to_ground)
        return cv2.warpPerspective(texture, matrix, size, borderMode=cv2.BORDER_REFLECT)

    def _render_people(self, camera: Camera, frame_number: int) -> Iterator[_RenderedPerson]:
        time_s, optics = self.get_capture_time_s(camera, frame_number), self.cameras[camera]
        camera_pose = self.get_camera_pose(camera, time_s)
        projection, focal_px = camera_pose.compute_projection(optics), optics.matrix[0, 0]
        for person_id, person in enumerate(self.people, 1):
            east, north = person.get_position(time_s)
            up = self.slope[0] * east + self.slope[1] * north + person.center_height_m
            *scaled, depth_m = projection @ (east, north, up, 1)
            if depth_m < 1:
                continue
            center, px_per_m = np.array(scaled) / depth_m, focal_px / depth_m
            half_side_px = CANVAS_M / 2 * px_per_m
            left, top = np.maximum(center - half_side_px, 0).astype(int).tolist()
            right, bottom = np.minimum(center + half_side_px + 1, optics.size).astype(int).tolist()
            if left >= right or top >= bottom:
                continue
            sprite = person.render_sprite(
                (self.seed, person_id), camera, time_s, camera_pose.yaw_deg, camera_pose.pitch_deg
            )
            # Labeled boxes have a margin of about one pixel.
            box = np.tile(center, 2) + sprite.box_m * px_per_m + (-1, -1, 1, 1)
            if boxes.compute_areas(boxes.clip_to_image(box, *optics.size)) < 1:
                continue
            size, scale = (right - left, bottom - top), 2 * half_side_px / len(sprite.layers)
            translation = homography.make_translation(*(center - half_side_px - (left, top)))
            matrix = homography.to_opencv(translation @ homography.make_scaling(scale, scale))
            layers = cv2.warpAffine(sprite.layers, matrix[:2], size)
            if self.trees:
                to_patch = homography.make_translation(-left, -top)
                from_ground = to_patch @ camera_pose.compute_ground_to_image(optics, self.slope)
                canopy = self._environment.get_texture(self.conditions[0][1].sunshine).canopy
                occlusion = self._warp_texture(canopy, from_ground, size) / np.float32(255)
                layers *= 1 - occlusion[..., None]
            visible_fraction = layers[..., -1].sum() / (sprite.layers[..., -1].sum() * scale**2)
            yield _RenderedPerson(
                person_id, box, np.s_[top:bottom, left:right], layers, visible_fraction
            )
