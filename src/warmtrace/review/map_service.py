"""The page's map: its vector layers, and raster tiles rendered on request."""

import math
import threading
import time
import zlib
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import cv2

from warmtrace.core.errors import InputError
from warmtrace.core.types import ImageArray
from warmtrace.export.map.basemap import render_basemap, validate_basemap
from warmtrace.export.map.features import build_map_features, compute_bounds
from warmtrace.export.map.mosaic import render_mosaic
from warmtrace.export.map.relief import render_relief
from warmtrace.export.map.sources import read_map_files
from warmtrace.export.map.window import MapWindow
from warmtrace.results.coverage import POD_NOTICE, read_coverage
from warmtrace.results.segments.statistics import measure_segments
from warmtrace.review.image_index import ImageIndex
from warmtrace.review.responses import Json
from warmtrace.storage.database import Database
from warmtrace.storage.runs import list_recordings
from warmtrace.storage.segments import read_segments

if TYPE_CHECKING:
    from warmtrace.locate.terrain import Terrain

type TileLayer = Literal["basemap", "terrain", "thermal", "visible"]

_MAX_DUTY_CYCLE = 0.1  # rebuilding a long flight's coverage must not starve a running search


def compute_map_version(db: Database) -> int:
    """Return a number that changes whenever the map's content may have."""
    runs = [(run.id, run.saved_at) for r in list_recordings(db) if (run := r.current_run)]
    return _hash_values(
        runs, read_map_files(db, "terrain"), read_map_files(db, "basemap"), read_segments(db)
    )


class MapService:
    def __init__(self, images: ImageIndex) -> None:
        self._images = images
        self._layers_lock = threading.Lock()
        self._layers: Json = {}
        self._next_build_s = -math.inf
        # GDAL datasets are not thread-safe. One tile at a time also leaves the CPU to verdicts.
        self._tile_lock = threading.Lock()

    def get_layers(self, db: Database) -> Json:
        with self._layers_lock, db.read_transaction():
            version = compute_map_version(db)
            if version != self._layers.get("version") and time.monotonic() >= self._next_build_s:
                start_s = time.thread_time()
                self._layers = self._build_layers(db) | {"version": version}
                cpu_time_s = time.thread_time() - start_s
                self._next_build_s = time.monotonic() + cpu_time_s / _MAX_DUTY_CYCLE
            return self._layers

    def render_tile(self, db: Database, layer: TileLayer, window: MapWindow) -> bytes | None:
        """Return a PNG, or None if `layer` has nothing in `window`."""
        with self._tile_lock:
            image = self._render_layer(db, layer, window)
        return None if image is None else cv2.imencode(".png", image)[1].tobytes()

    def _render_layer(self, db: Database, layer: TileLayer, window: MapWindow) -> ImageArray | None:
        if layer in ("thermal", "visible"):
            images = self._images.find_images(db, window.bounds)
            return render_mosaic(db, [i for i in images if i.key.camera == layer], window)
        if not (paths := read_map_files(db, layer)):
            return None
        if layer == "basemap":
            return render_basemap(paths[0], window)
        return render_relief(_open_terrain(tuple(paths)), window)

    def _build_layers(self, db: Database) -> Json:
        sites = read_coverage(db)
        features = build_map_features(sites, *measure_segments(read_segments(db), sites))
        tile_versions = self._images.get_versions(db)
        errors = []
        for layer in ("basemap", "terrain"):
            if paths := read_map_files(db, layer):
                try:
                    if layer == "terrain":
                        _open_terrain(tuple(paths))
                    else:
                        validate_basemap(paths[0])
                    tile_versions[layer] = _hash_values(paths)
                except InputError as error:
                    errors.append(str(error))
        bounds = compute_bounds([*features.coverage, *features.flights, *features.segments])
        return vars(features) | {
            "bounds": bounds and [bounds[:2], bounds[2:]],
            "tile_versions": tile_versions,
            "legend": features.legend,
            "caveat": POD_NOTICE,
            "errors": errors,
        }


@lru_cache(maxsize=1)
def _open_terrain(paths: tuple[Path, ...]) -> Terrain:
    from warmtrace.locate.terrain import Terrain

    return Terrain.open(paths)


def _hash_values(*values: object) -> int:
    return zlib.crc32(ascii(values).encode())
