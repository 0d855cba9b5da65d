"""The ground position of one pixel of a photo."""

from pathlib import Path

from warmtrace.core.errors import InputError
from warmtrace.core.settings.flight import FlightSettings
from warmtrace.locate.ground import Locator
from warmtrace.locate.position import NoPosition, Position
from warmtrace.locate.terrain import Terrain, TerrainSource
from warmtrace.telemetry.photo import read_pose_and_size


def locate_pixel(
    path: Path, x: float, y: float, terrain: TerrainSource | None, flight: FlightSettings
) -> Position | NoPosition:
    pose, (width, height) = read_pose_and_size(path, flight=flight)
    if not (0 <= x <= width and 0 <= y <= height):
        raise InputError(f"{path}: ({x:g}, {y:g}) is outside its {width} x {height} pixels")
    locator = Locator(Terrain.open(terrain) if terrain else None)
    if pose is None or pose.latitude is None:
        return NoPosition("the photo holds no position: use the original file from the drone")
    return locator.locate(pose, (width, height), (x, y))
