"""The vector layers of the map, as GeoJSON features with display properties."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from warmtrace.export.map.window import Bounds
from warmtrace.results.coverage import Coverage
from warmtrace.results.segments.statistics import Gap, SegmentCoverage

type Feature = dict[str, Any]

# By minimum POD. The hues stay distinct for readers with red-green color blindness.
_POD_CLASSES = (
    (0.8, "#1a9c8c", "POD 80% or more"),
    (0.5, "#8cc63f", "POD 50 to 80%"),
    (0.2, "#f2c12e", "POD 20 to 50%"),
    (0.0, "#d9542b", "POD under 20%"),
)
# For runs of release 0.3, which measured no POD.
_SEEN_CLASSES = {"well": ("#5aa9d6", "Seen well"), "poorly": ("#b9a6d9", "Seen poorly")}
_LEGEND = [*(item[1:] for item in _POD_CLASSES), *_SEEN_CLASSES.values()]


@dataclass(frozen=True)
class MapFeatures:
    coverage: list[Feature]
    flights: list[Feature]
    segments: list[Feature]
    gaps: list[Feature]

    @property
    def legend(self) -> list[dict[str, str]]:
        colors = {feature["properties"]["color"] for feature in self.coverage}
        return [{"color": color, "label": label} for color, label in _LEGEND if color in colors]


def build_map_features(
    sites: Iterable[Coverage], segments: Iterable[SegmentCoverage], gaps: Iterable[Gap]
) -> MapFeatures:
    site_features = [feature for site in sites for feature in site.to_features()]
    return MapFeatures(
        [_style_area(f) for f in site_features if "seen" in f["properties"]],
        [feature for feature in site_features if feature["properties"].get("flight")],
        [
            _add_label(
                segment.to_feature(),
                f"{segment.name}: {segment.covered_fraction:.0%} covered{_format_pod(segment.pod)}",
            )
            for segment in segments
        ],
        [
            _add_label(
                gap.to_feature(),
                f"Gap {gap.rank}: {gap.area_m2 / 1e4:.2f} ha{_format_pod(gap.pod)}",
            )
            for gap in gaps
        ],
    )


def compute_bounds(features: Iterable[Feature]) -> Bounds | None:
    import shapely

    points = shapely.get_coordinates([shapely.geometry.shape(f["geometry"]) for f in features])
    return Bounds.from_points(np.asarray(points)) if len(points) else None


def _style_area(feature: Feature) -> Feature:
    properties = feature["properties"]
    if (pod := properties.get("pod")) is None:
        color, label = _SEEN_CLASSES[properties["seen"]]
    else:
        color = next(color for min_pod, color, _ in _POD_CLASSES if pod >= min_pod)
        label = f"POD {pod:.0%}"
    label += f" ({properties['flaw']})" if properties["flaw"] else ""
    label += f": {properties['area_m2'] / 1e4:.2f} ha"
    return feature | {"properties": properties | {"color": color, "label": label}}


def _add_label(feature: Feature, label: str) -> Feature:
    import shapely

    point = shapely.geometry.shape(feature["geometry"]).representative_point()
    properties = {"label": label, "label_position": (point.y, point.x)}
    return feature | {"properties": feature["properties"] | properties}


def _format_pod(pod: float | None) -> str:
    return "" if pod is None else f", POD {pod:.0%}"
