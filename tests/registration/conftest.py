from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest

from warmtrace.core.frame import Frame
from warmtrace.core.homography import make_scaling, make_translation, to_opencv
from warmtrace.core.rig import Rig
from warmtrace.lab.simulate.texture import generate_ground_texture

SIZES = {"thermal": (320, 256), "visible": (480, 270)}


@cache
def generate_textures(seed):
    texture = generate_ground_texture(np.random.default_rng(seed), (900, 1100), 6)
    return {"thermal": 255 - texture.thermal, "visible": texture.visible}


def get_shaky_position(time_s):
    return 12 * time_s + 3 * np.sin(7 * time_s) + 2 * np.sin(17 * time_s), 4 * np.sin(4.3 * time_s)


class Scene:
    """Two small cameras over generated ground, with inverted thermal contrast."""

    def __init__(
        self, zoom=1.1, rotation_deg=1.0, trajectory=get_shaky_position, seed=0, has_walker=False
    ):
        self.trajectory, self.seed, self.has_walker = trajectory, seed, has_walker
        rotation = np.vstack([cv2.getRotationMatrix2D((0, 0), rotation_deg, zoom), [0, 0, 1]])
        self.rig = Rig(make_translation(244, 132) @ rotation @ make_translation(-160, -128))

    def render_frame(self, camera, time_s, visible_zoom=1.0):
        x, y = self.trajectory(time_s)
        ground_to_image = make_translation(-300 - x, -320 - y)
        if camera == "visible":
            ground_to_image = self.get_zoomed_rig(visible_zoom).thermal_to_visible @ ground_to_image
        image = cv2.warpAffine(
            generate_textures(self.seed)[camera], to_opencv(ground_to_image)[:2], SIZES[camera]
        )
        if self.has_walker:
            position = ground_to_image @ (340 + 20 * time_s, 440, 1)
            cv2.circle(image, position[:2].astype(int).tolist(), 4, (20, 20, 20), -1)
        return Frame.from_bgr(time_s, 1, image) if image.ndim == 3 else Frame(time_s, 1, image)

    def get_zoomed_rig(self, zoom):
        zoom_matrix = (
            make_translation(240, 135) @ make_scaling(zoom, zoom) @ make_translation(-240, -135)
        )
        return Rig(zoom_matrix @ self.rig.thermal_to_visible)

    def make_source(self, camera, fps=15, start_delay_s=0.0, duration_s=10.0, modify_frame=None):
        """`modify_frame` is applied to each frame."""

        def render(time_s):
            frame = self.render_frame(camera, time_s + start_delay_s)
            return replace(modify_frame(frame) if modify_frame else frame, time_s=time_s)

        return SyntheticSource(camera, render, fps, duration_s)


class SyntheticSource:
    is_live = has_stills = False

    def __init__(self, label, render, fps, duration_s):
        self.label, self.render, self.fps, self.duration_s = label, render, fps, duration_s
        self.frame_count = int(duration_s * fps)

    def read_frames(self, start_s=0.0):
        for index in range(round(start_s * self.fps), self.frame_count):
            yield self.render(index / self.fps)

    def sample_frames(self, times_s):
        return [next(self.read_frames(time_s)) for time_s in times_s]

    def compute_fingerprint(self):
        return self.label


@pytest.fixture(scope="session")
def make_scene():
    return Scene
