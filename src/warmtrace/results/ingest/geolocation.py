"""Geolocation of a run's boxes and stored images."""

from dataclasses import replace

import numpy as np

from warmtrace.core.detections import Box
from warmtrace.core.frame import Frame
from warmtrace.core.ground_plane import GroundPlane
from warmtrace.core.pose import Pose
from warmtrace.core.types import Array
from warmtrace.locate.ground import Locator
from warmtrace.locate.position import Position
from warmtrace.locate.terrain import Terrain, TerrainSource
from warmtrace.locate.tracks import get_ground_point
from warmtrace.storage import relocation
from warmtrace.storage.database import Database
from warmtrace.storage.positions import Fix, View

_GRID_POINTS = np.array([(x / 2, y / 4) for x in range(3) for y in range(5)])  # in image sides


class Geolocator:
    def __init__(self, terrain: TerrainSource | None) -> None:
        self.terrain = Terrain.open(terrain) if terrain else None
        self.locator = Locator(self.terrain)

    def locate_box(self, pose: Pose | None, size: tuple[int, int], box: Box) -> Fix:
        return self._locate_pixel(pose, size, get_ground_point(box, pose))

    def compute_ground_grid(self, frame: Frame) -> Array | None:
        """Return rows of x, y, longitude, latitude, which map the image without any terrain."""
        return self._compute_grid(frame.pose, frame.size)

    def relocate_interval(
        self, db: Database, run_id: int, start_s: float, end_s: float, plane: GroundPlane
    ) -> None:
        """Locate the stored fixes and images from `start_s` to `end_s` again, with `plane`."""
        for row in relocation.read_fixes_between(db, run_id, start_s, end_s):
            if (view := row.fix.view) and view.pose.ground != plane:
                fix = self._locate_pixel(replace(view.pose, ground=plane), view.size, view.pixel)
                relocation.update_fix(db, row._replace(fix=fix))
        for row_id, pose, size in relocation.read_image_poses_between(db, run_id, start_s, end_s):
            if pose.ground != plane:
                pose = replace(pose, ground=plane)
                relocation.update_image_pose(db, row_id, pose, self._compute_grid(pose, size))

    def _locate_pixel(
        self, pose: Pose | None, size: tuple[int, int], pixel: tuple[float, float]
    ) -> Fix:
        result = self.locator.locate(pose, size, pixel)
        position, reason = (result, "") if isinstance(result, Position) else (None, result.reason)
        if pose is None or pose.latitude is None or pose.longitude is None:
            return Fix(None, reason)
        drone = pose.latitude, pose.longitude
        return Fix(position, reason, drone, pose.yaw_deg, View(pose, size, pixel))

    def _compute_grid(self, pose: Pose | None, size: tuple[int, int]) -> Array | None:
        pixels = _GRID_POINTS * size
        if (projected := self.locator.project(pose, size, pixels)) is None:
            return None
        return np.hstack([pixels, projected[:, :2]])[np.isfinite(projected[:, 0])]
