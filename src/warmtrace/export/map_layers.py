"""The lines and areas that map exports draw beside the markers."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from warmtrace.export import person_format
from warmtrace.results.formatting import CANOPY_WARNING
from warmtrace.results.people import Person
from warmtrace.results.search import Search

LAYER_COLORS = {"flight": "555555", "well": "2e9e4f", "poorly": "e0b000", "gap": "d00000"}
_M2_PER_HA = 10_000


class MapShape(NamedTuple):
    layer: str  # the name of its folder
    title: str
    description: str
    style: str  # a key of `LAYER_COLORS`
    geometry: dict[str, Any]  # GeoJSON: a LineString, a Polygon or a MultiPolygon


def list_person_lines(person: Person) -> list[tuple[str, list[tuple[float, float]]]]:
    """Return the title and the longitudes and latitudes of the entry's error circle and path."""
    name = person_format.format_name(person).lower()
    lines = []
    if person.position:
        lines.append((f"Error circle of {name}", person_format.build_error_circle(person.position)))
    if path := person.location.path:
        lines.append((f"Path of {name}", [(longitude, latitude) for latitude, longitude in path]))
    return lines


def iterate_map_shapes(search: Search) -> Iterator[MapShape]:
    """Yield the flight lines, the coverage and the gaps that are worth flying again."""
    for site in search.coverage:
        for feature in site.to_features():
            properties, geometry = feature["properties"], feature["geometry"]
            if properties.get("flight"):
                yield MapShape("Flight", "Flight", "", "flight", geometry)
            else:
                title = _format_coverage_title(properties)
                yield MapShape("Coverage", title, CANOPY_WARNING, properties["seen"], geometry)
    for gap in search.gaps:
        feature = gap.to_feature()
        description = f"{gap.area_m2 / _M2_PER_HA:.2f} ha that was not seen well."
        yield MapShape(
            "Gaps", feature["properties"]["title"], description, "gap", feature["geometry"]
        )


def _format_coverage_title(properties: dict[str, Any]) -> str:
    title = f"Seen {properties['seen']}"
    if properties.get("pod") is not None:
        title += f", POD {properties['pod']:.0%}"
    return f"{title}: {properties['flaw']}" if properties["flaw"] else title
