"""The coverage and POD of each segment, and the gaps that are worth flying again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from warmtrace.results.coverage import (
    Coverage,
    CoverageArea,
    encode_features,
    keep_polygons,
    make_feature,
)
from warmtrace.storage.footprints import Flaw
from warmtrace.storage.segments import Segment

_MIN_GAP_AREA_M2 = 100.0
_MIN_GAP_WIDTH_M = 4.0  # a narrower strip is within the error of the footprints
_MAX_LANE_GAP_M = 100.0  # without segments, ground between lanes this close was meant to be seen
_FAR_FIELD_FLAWS = Flaw.OBLIQUE, Flaw.TOO_COARSE, Flaw.OCCLUDED


@dataclass(frozen=True)
class SegmentCoverage:
    name: str
    shape: Any  # shapely, in longitude and latitude
    area_m2: float
    covered_fraction: float  # in usable images, whatever the POD
    well_seen_fraction: float
    pod: float | None  # the mean over the whole segment; None if part of it was not measured

    def to_properties(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "area_m2": round(self.area_m2),
            "covered_fraction": round(self.covered_fraction, 3),
            "well_seen_fraction": round(self.well_seen_fraction, 3),
            "pod": self.pod,
        }

    def to_feature(self) -> dict[str, Any]:
        return make_feature(self.shape, {"title": self.name} | self.to_properties())


@dataclass(frozen=True)
class Gap:
    """Connected ground that was not seen well."""

    rank: int  # 1 is the largest
    segment: str | None
    shape: Any  # shapely, in longitude and latitude
    area_m2: float
    pod: float | None
    latitude: float  # of a point inside it
    longitude: float

    def to_properties(self) -> dict[str, Any]:
        return {
            "rank": self.rank,
            "segment": self.segment,
            "area_m2": round(self.area_m2),
            "pod": self.pod,
            "latitude": round(self.latitude, 6),
            "longitude": round(self.longitude, 6),
        }

    def to_feature(self) -> dict[str, Any]:
        title = f"Gap {self.rank}" + (f" in {self.segment}" if self.segment else "")
        return make_feature(self.shape, {"title": title} | self.to_properties())


def measure_segments(
    segments: Sequence[Segment], sites: Sequence[Coverage]
) -> tuple[list[SegmentCoverage], list[Gap]]:
    """Return each segment's figures, and all gaps, largest first.

    Without segments, the gaps are those inside the outline of the searched ground.
    """
    results, gaps = [], []
    for segment in segments:
        result, segment_gaps = _measure_segment(segment, sites)
        results.append(result)
        gaps += segment_gaps
    if not segments:
        for site in sites:
            gaps += _find_gaps(site, _estimate_intended_region(site), site.areas, None)
    gaps.sort(key=lambda gap: -gap.area_m2)
    return results, [replace(gap, rank=rank) for rank, gap in enumerate(gaps, 1)]


def find_segment_name(
    segments: Sequence[SegmentCoverage], latitude: float, longitude: float
) -> str | None:
    """Return the name of the smallest segment that contains the point."""
    import shapely

    containing = [s for s in segments if shapely.intersects_xy(s.shape, longitude, latitude)]
    return min(containing, key=lambda segment: segment.area_m2).name if containing else None


def encode_regions(regions: Sequence[SegmentCoverage] | Sequence[Gap]) -> bytes:
    """Return GeoJSON, which CalTopo imports with each feature's `title`."""
    return encode_features([region.to_feature() for region in regions])


def _measure_segment(
    segment: Segment, sites: Sequence[Coverage]
) -> tuple[SegmentCoverage, list[Gap]]:
    import shapely

    shape = shapely.geometry.shape(segment.geometry)
    center = shape.representative_point()
    frame = Coverage((center.y, center.x))
    region = frame.shape_to_meters(shape).buffer(0)
    areas = list(_clip_areas(shape, frame, sites))
    result = SegmentCoverage(
        segment.name,
        shape,
        region.area,
        _compute_fraction([area for area in areas if area.is_searched], region),
        _compute_fraction([area for area in areas if area.seen == "well"], region),
        _compute_mean_pod(areas, region),
    )
    return result, list(_find_gaps(frame, region, areas, segment.name))


def _clip_areas(shape: Any, frame: Coverage, sites: Sequence[Coverage]) -> Iterator[CoverageArea]:
    """Yield the disjoint parts of the sites' areas inside `shape`, in the meters of `frame`."""
    import shapely

    pieces = []
    for site in sites:
        region = site.shape_to_meters(shape).buffer(0)
        for area in site.areas:
            if not (piece := keep_polygons(area.shape & region)).is_empty:
                piece = frame.shape_to_meters(site.shape_to_degrees(piece)).buffer(0)
                pieces.append(replace(area, shape=piece))
    assigned = shapely.Polygon()
    for area in sorted(pieces, key=lambda area: (area.seen != "well", -(area.pod or 0))):
        yield replace(area, shape=area.shape - assigned)
        assigned |= area.shape


def _compute_fraction(areas: Sequence[CoverageArea], region: Any) -> float:
    return min(sum(area.shape.area for area in areas) / max(region.area, 1e-9), 1.0)


def _compute_mean_pod(areas: Sequence[CoverageArea], region: Any) -> float | None:
    weighted_m2 = 0.0
    for area in areas:
        if area.is_searched and (overlap_m2 := (area.shape & region).area) > 0:
            if area.pod is None:
                return None
            weighted_m2 += area.pod * overlap_m2
    return round(weighted_m2 / max(region.area, 1e-9), 2)


def _estimate_intended_region(site: Coverage) -> Any:
    """Return the ground in view but for its far field, closed between lanes and without holes."""
    import shapely

    shapes = [area.shape for area in site.areas if area.flaw not in _FAR_FIELD_FLAWS]
    radius_m = _MAX_LANE_GAP_M / 2
    closed = shapely.union_all(shapes).buffer(radius_m, 4).buffer(-radius_m, 4)
    return shapely.union_all(shapely.polygons(shapely.get_exterior_ring(shapely.get_parts(closed))))


def _find_gaps(
    frame: Coverage, region: Any, areas: Sequence[CoverageArea], segment_name: str | None
) -> Iterator[Gap]:
    import shapely

    remainder = region - shapely.union_all([area.shape for area in areas if area.seen == "well"])
    radius_m = _MIN_GAP_WIDTH_M / 2
    opened = remainder.buffer(-radius_m, join_style="mitre").buffer(radius_m, join_style="mitre")
    poor_areas = [area for area in areas if area.seen == "poorly"]
    for part in shapely.get_parts(keep_polygons(opened & remainder)):
        if part.area >= _MIN_GAP_AREA_M2:
            shape = frame.shape_to_degrees(part)
            point, pod = shape.representative_point(), _compute_mean_pod(poor_areas, part)
            yield Gap(0, segment_name, shape, part.area, pod, point.y, point.x)
