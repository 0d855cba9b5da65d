"""Coordinate grids: MGRS, decimal degrees, or degrees and minutes."""

import math
from dataclasses import dataclass

from warmtrace.export.map.window import Bounds, round_up_to_step
from warmtrace.results.formatting import format_mgrs

type Point = tuple[float, float]  # latitude, longitude

_MGRS_LATITUDES = -80, 84  # UTM's range
_MAX_MGRS_SPAN_DEG = 0.5  # grid lines are drawn straight
_MIN_MGRS_STEP_M = 10
_MGRS_SQUARE_M = 100_000


@dataclass(frozen=True)
class GridLine:
    points: tuple[Point, Point]
    label: str
    is_vertical: bool


@dataclass(frozen=True)
class Grid:
    lines: list[GridLine]
    caption: str


def build_degree_grid(bounds: Bounds, column_count: float, use_minutes: bool = False) -> Grid:
    """Return meridians and parallels, with at most `column_count` meridians."""
    south, west, north, east = bounds
    units_per_degree = 60 if use_minutes else 1
    min_step = (east - west) / column_count * units_per_degree
    lines = []
    for is_vertical, low, high in ((True, west, east), (False, south, north)):
        scale = 1 if is_vertical else math.cos(math.radians((south + north) / 2))
        step = round_up_to_step(min_step * scale)
        decimal_count = max(0, -math.floor(math.log10(step)))
        for units in _list_multiples(low * units_per_degree, high * units_per_degree, step):
            value = units / units_per_degree
            points = (
                ((south, value), (north, value)) if is_vertical else ((value, west), (value, east))
            )
            wrapped = (value + 180) % 360 - 180
            label = f"{wrapped:z.{decimal_count}f}°"
            if use_minutes:
                degrees, minutes = divmod(round(abs(wrapped) * 60, decimal_count), 60)
                hemisphere = ("EW" if is_vertical else "NS")[wrapped < 0]
                label = f"{degrees:.0f}° {minutes:.{decimal_count}f}' {hemisphere}"
            lines.append(GridLine(points, label, is_vertical))
    return Grid(lines, "Latitude and longitude, WGS 84")


def build_mgrs_grid(bounds: Bounds, column_count: float) -> Grid | None:
    """Return None if `bounds` is large, polar, or not within one UTM zone and hemisphere."""
    import mgrs

    south, west, north, east = bounds
    is_in_range = (
        _MGRS_LATITUDES[0] < south < north < _MGRS_LATITUDES[1] and -180 < west < east < 180
    )
    if not is_in_range or max(north - south, east - west) > _MAX_MGRS_SPAN_DEG:
        return None
    converter = mgrs.MGRS()
    corners = [
        converter.MGRSToUTM(converter.toMGRS(latitude, longitude))
        for latitude in (south, north)
        for longitude in (west, east)
    ]
    zones, hemispheres, eastings, northings = zip(*corners, strict=True)
    if len(set(zones)) > 1 or len(set(hemispheres)) > 1:
        return None

    def to_degrees(easting: float, northing: float) -> Point:
        return converter.toLatLon(converter.UTMToMGRS(zones[0], hemispheres[0], easting, northing))

    left, right, bottom, top = min(eastings), max(eastings) + 1, min(northings), max(northings) + 1
    step_m = round_up_to_step(max((right - left) / column_count, _MIN_MGRS_STEP_M))
    lines = [
        GridLine((to_degrees(x, bottom), to_degrees(x, top)), f"{x % _MGRS_SQUARE_M:05.0f} E", True)
        for x in _list_multiples(left, right, step_m)
    ] + [
        GridLine(
            (to_degrees(left, y), to_degrees(right, y)), f"{y % _MGRS_SQUARE_M:05.0f} N", False
        )
        for y in _list_multiples(bottom, top, step_m)
    ]
    zone, square, *_ = format_mgrs((south + north) / 2, (west + east) / 2).split()
    return Grid(lines, f"MGRS {zone} {square} at the centre, lines every {step_m:.0f} m")


def _list_multiples(low: float, high: float, step: float) -> list[float]:
    return [index * step for index in range(math.ceil(low / step), math.floor(high / step) + 1)]
