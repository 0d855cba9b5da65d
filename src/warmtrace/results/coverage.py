"""The ground that the searched frames showed, divided by probability of detection (POD)."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from warmtrace.core.frame import Camera
from warmtrace.core.types import Array
from warmtrace.locate.geodesy import degrees_to_meters, meters_to_degrees
from warmtrace.results.formatting import CANOPY_WARNING
from warmtrace.results.pod_grid import LocalFootprint, PodGrid
from warmtrace.storage.database import Database
from warmtrace.storage.footprints import Flaw, Footprint, read_footprints

POD_NOTICE = (
    "The probability of detection is for a person in the open or partly hidden. "
    "It cannot allow for canopy, shelter, water or snow."
)
WELL_SEEN_POD = 0.5

_POD_BAND_FLOORS = [band / 10 for band in range(9, -1, -1)]
_SIMPLIFY_M = 0.5
_MIN_AREA_M2 = 1.0
_SITE_RADIUS_M = 5000.0
_DEGREE_DECIMALS = 7
# A footprint is skipped if it has moved less than this, in its own sides, in less than this time.
_MIN_FOOTPRINT_SHIFT, _MAX_FOOTPRINT_INTERVAL_S = 0.1, 5.0


@dataclass(frozen=True)
class CoverageArea:
    seen: Literal["well", "poorly"]
    flaw: str  # why it was seen poorly
    shape: Any  # shapely, in meters east and north of the site's origin
    pod: float | None  # None if it was not measured
    pod_by_camera: Mapping[Camera, float] = field(default_factory=dict)

    @property
    def is_searched(self) -> bool:
        """Whether it was in a usable image, near and steep enough for a person to show."""
        return self.flaw in ("", Flaw.LOW_POD)


@dataclass(frozen=True)
class Coverage:
    """One site. No two areas overlap, and ground outside them was not seen."""

    origin: tuple[float, float]  # latitude, longitude
    flights: list[Array] = field(default_factory=list)  # (n, 2) meters east and north
    areas: list[CoverageArea] = field(default_factory=list)  # best first

    def to_local_meters(self, latitude: Any, longitude: Any) -> Array:
        return np.stack(degrees_to_meters(*self.origin, latitude, longitude), axis=-1)

    def shape_to_meters(self, shape: Any) -> Any:
        import shapely

        return shapely.transform(shape, lambda xy: self.to_local_meters(xy[:, 1], xy[:, 0]))

    def shape_to_degrees(self, shape: Any) -> Any:
        import shapely

        return shapely.transform(
            shape, lambda xy: np.stack(meters_to_degrees(*self.origin, *xy.T)[::-1], axis=1)
        )

    def to_features(self) -> list[dict[str, Any]]:
        import shapely

        features = [
            make_feature(
                self.shape_to_degrees(area.shape),
                {
                    "seen": area.seen,
                    "flaw": area.flaw or None,
                    "area_m2": round(area.shape.area),
                    "pod": area.pod,
                    "pod_thermal": area.pod_by_camera.get("thermal"),
                    "pod_visible": area.pod_by_camera.get("visible"),
                },
            )
            for area in self.areas
        ]
        lines = [shapely.LineString(flight) for flight in self.flights if len(flight) > 1]
        return features + [make_feature(self.shape_to_degrees(s), {"flight": True}) for s in lines]


def make_feature(shape: Any, properties: dict[str, Any]) -> dict[str, Any]:
    """Return a GeoJSON feature of a shapely geometry in degrees."""
    import shapely

    shape = shapely.transform(shapely.orient_polygons(shape), lambda xy: xy.round(_DEGREE_DECIMALS))
    geometry = shapely.geometry.mapping(shape)
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def encode_features(features: list[dict[str, Any]]) -> bytes:
    collection = {"type": "FeatureCollection", "description": CANOPY_WARNING, "features": features}
    return json.dumps(collection).encode()


def encode_coverage(sites: list[Coverage]) -> bytes:
    return encode_features([feature for site in sites for feature in site.to_features()])


def find_nearest_site(sites: list[Coverage], latitude: float, longitude: float) -> Coverage:
    return min(sites, key=lambda site: math.hypot(*site.to_local_meters(latitude, longitude)))


def keep_polygons(shape: Any) -> Any:
    """Drop the lines, points and slivers that overlay operations leave."""
    import shapely

    parts = shapely.get_parts(shapely.get_parts(shape))
    polygons = parts[shapely.area(parts) >= _MIN_AREA_M2]
    return polygons[0] if len(polygons) == 1 else shapely.MultiPolygon(list(polygons))


def read_coverage(db: Database) -> list[Coverage]:
    """Return one for each site, since a card may also hold flights from elsewhere."""
    runs_by_origin: dict[tuple[float, float], list[list[Footprint]]] = {}
    for run in read_footprints(db).values():
        start = run[0].latitude, run[0].longitude
        nearby_origins = (
            origin
            for origin in runs_by_origin
            if math.hypot(*degrees_to_meters(origin[0], origin[1], *start)) < _SITE_RADIUS_M
        )
        runs_by_origin.setdefault(next(nearby_origins, start), []).append(run)
    return [build_coverage(origin, runs) for origin, runs in runs_by_origin.items()]


def build_coverage(origin: tuple[float, float], runs: list[list[Footprint]]) -> Coverage:
    import shapely

    site = Coverage(origin)
    flights = [site.to_local_meters(*np.array([row[2:4] for row in run]).T) for run in runs]
    local_runs = [_thin_footprints(list(_convert_footprints(site, run))) for run in runs]
    areas, assigned = [], shapely.Polygon()
    for area in _list_candidate_areas(local_runs):
        shape = keep_polygons(area.shape - assigned)
        assigned = keep_polygons(assigned | area.shape)
        if not shape.is_empty:
            areas.append(replace(area, shape=shape))
    return Coverage(origin, flights, areas)


def _convert_footprints(site: Coverage, run: list[Footprint]) -> Iterator[LocalFootprint]:
    for camera, time_s, latitude, longitude, outline, max_distance_m, flaw, probes in run:
        if outline is None:
            continue
        if probes is not None and len(probes):
            probes = np.column_stack([site.to_local_meters(*probes.T[1::-1]), probes[:, 2]])
        nadir_m = site.to_local_meters(latitude, longitude)
        outline_m = site.to_local_meters(*outline.T[::-1])
        yield LocalFootprint(camera, time_s, nadir_m, outline_m, max_distance_m, flaw, probes)


def _thin_footprints(run: list[LocalFootprint]) -> list[LocalFootprint]:
    """Drop footprints that add neither probes nor new ground."""
    last_by_camera = {footprint.camera: footprint for footprint in run}
    previous_by_camera: dict[Camera, LocalFootprint] = {}
    kept = []
    for footprint in run:
        previous = previous_by_camera.get(footprint.camera)
        if (
            previous is None
            or footprint is last_by_camera[footprint.camera]
            or (footprint.probes is not None and len(footprint.probes))
            or not _is_redundant(previous, footprint)
        ):
            kept.append(footprint)
            previous_by_camera[footprint.camera] = footprint
    return kept


def _is_redundant(previous: LocalFootprint, footprint: LocalFootprint) -> bool:
    return bool(
        footprint.flaw == previous.flaw
        and footprint.time_s - previous.time_s < _MAX_FOOTPRINT_INTERVAL_S
        and footprint.outline_m.shape == previous.outline_m.shape
        and abs(footprint.outline_m - previous.outline_m).max()
        < _MIN_FOOTPRINT_SHIFT * footprint.side_m
    )


def _list_candidate_areas(runs: list[list[LocalFootprint]]) -> list[CoverageArea]:
    """Return overlapping areas, best first."""
    import shapely

    measured: list[Any] = []
    unmeasured: list[Any] = []
    by_flaw = defaultdict(list)
    for footprint in (footprint for run in runs for footprint in run):
        if footprint.is_clipped:
            by_flaw[footprint.flaw].append(footprint.full_shape)
        if footprint.side_m:
            (unmeasured if footprint.probes is None else measured).append(footprint.shape)

    def merge_shapes(shapes: list[Any]) -> Any:
        return keep_polygons(shapely.union_all(shapes).simplify(_SIMPLIFY_M).buffer(0))

    bands = []
    if measured:
        probed_runs = [[f for f in run if f.probes is not None and f.side_m] for run in runs]
        bands = list(_list_pod_bands(PodGrid(probed_runs), merge_shapes(measured)))
    is_measured = any(footprint.probes is not None for run in runs for footprint in run)
    return [
        *(band for band in bands if band.seen == "well"),
        CoverageArea("well", "", merge_shapes(unmeasured), None),
        *(band for band in bands if band.seen == "poorly"),
        *(
            CoverageArea("poorly", flaw, merge_shapes(by_flaw[flaw]), 0.0 if is_measured else None)
            for flaw in sorted(by_flaw)
        ),
    ]


def _list_pod_bands(grid: PodGrid, searched: Any) -> Iterator[CoverageArea]:
    """Yield nested areas with at least each band's POD, labeled with the mean of that band."""
    ceiling = math.inf
    for floor in _POD_BAND_FLOORS:
        is_above = grid.is_seen & (grid.pods >= floor)
        is_in_band = is_above & (grid.pods < ceiling)
        ceiling = floor
        if not is_in_band.any():
            continue
        is_last = is_above.sum() == grid.is_seen.sum()
        is_well = floor >= WELL_SEEN_POD
        yield CoverageArea(
            "well" if is_well else "poorly",
            "" if is_well else Flaw.LOW_POD.value,
            searched if is_last else keep_polygons(searched & grid.polygonize(is_above)),
            round(float(grid.pods[is_in_band].mean()), 2),
            {c: round(float(p[is_in_band].mean()), 2) for c, p in grid.pods_by_camera.items()},
        )
