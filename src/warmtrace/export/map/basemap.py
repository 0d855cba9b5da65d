"""The user's own raster map: MBTiles or GeoTIFF."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from warmtrace.core.errors import InputError
from warmtrace.core.types import ImageArray
from warmtrace.export.map.window import MapWindow

_WEB_MERCATOR = "EPSG:3857"


def validate_basemap(path: Path) -> None:
    """Raise InputError unless `path` is a georeferenced 8-bit raster."""
    with _open_dataset(path) as dataset:
        if not dataset.crs or not (dataset.crs.is_geographic or dataset.crs.is_projected):
            raise InputError(f"{path}: this map does not say where on Earth it lies")
        if dataset.dtypes[0] != "uint8":
            raise InputError(f"{path}: not an 8-bit map picture; ground heights go under terrain")


def render_basemap(path: Path, window: MapWindow) -> ImageArray | None:
    """Return a BGRA image of `window`, or None if the map has no data there."""
    from rasterio.enums import ColorInterp, Resampling
    from rasterio.transform import from_origin
    from rasterio.vrt import WarpedVRT

    with _open_dataset(path, **_choose_overview(path, window)) as dataset:
        has_palette = dataset.colorinterp[0] == ColorInterp.palette
        with WarpedVRT(
            dataset,
            crs=_WEB_MERCATOR,
            transform=from_origin(window.left, window.top, window.pixel_size, window.pixel_size),
            width=window.width,
            height=window.height,
            resampling=Resampling.nearest if has_palette else Resampling.bilinear,
            add_alpha=ColorInterp.alpha not in dataset.colorinterp,
        ) as warped:
            bands = warped.read()
            alpha = bands[warped.colorinterp.index(ColorInterp.alpha)]
        if has_palette:
            colormap = dataset.colormap(1)
            palette = np.array([colormap.get(index, (0, 0, 0))[2::-1] for index in range(256)])
            bgr = palette.astype(np.uint8)[bands[0]]
        else:
            bgr = np.dstack(bands[[2, 1, 0] if dataset.count >= 3 else [0, 0, 0]])
    return np.dstack([bgr, alpha]) if alpha.any() else None


def _choose_overview(path: Path, window: MapWindow) -> dict[str, int]:
    """Return the open options for the coarsest overview that is as fine as `window`."""
    from rasterio.warp import transform_bounds

    with _open_dataset(path) as dataset:
        left, _, right, _ = transform_bounds(dataset.crs, _WEB_MERCATOR, *dataset.bounds)
        reduction = window.pixel_size * dataset.width / abs(right - left)
        level_count = sum(factor <= 1.01 * reduction for factor in dataset.overviews(1))
    return {"overview_level": level_count - 1} if level_count else {}


@contextmanager
def _open_dataset(path: Path, **options: int) -> Iterator[Any]:
    import rasterio

    if not path.is_file():
        raise InputError(f"{path}: no such map file")
    # The driver is fixed, because some of GDAL's other formats fetch from the network.
    driver = "MBTiles" if path.suffix.lower() == ".mbtiles" else "GTiff"
    try:
        with warnings.catch_warnings(
            action="ignore", category=rasterio.errors.NotGeoreferencedWarning
        ):
            dataset = rasterio.open(path.resolve(), driver=driver, **options)
        with dataset:
            yield dataset
    except rasterio.errors.RasterioError as error:
        raise InputError(
            f"{path}: not readable as a GeoTIFF or as MBTiles of pictures (not vector tiles)"
        ) from error
