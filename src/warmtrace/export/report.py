"""report.html: one self-contained file without scripts."""

import base64
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

from warmtrace.export import person_format
from warmtrace.export.map.features import build_map_features
from warmtrace.export.map.static_map import StaticMap
from warmtrace.results.coverage import POD_NOTICE, Coverage, find_nearest_site
from warmtrace.results.formatting import CANOPY_WARNING, sanitize_text
from warmtrace.results.live_status import is_live_search_running
from warmtrace.results.people import Person
from warmtrace.results.search import Search
from warmtrace.results.segments.statistics import Gap, SegmentCoverage
from warmtrace.storage import jpeg
from warmtrace.storage.database import Database
from warmtrace.storage.images import ImageKey, read_crop_jpeg, read_image_jpeg

# These keep the file small enough for a phone. Entries beyond them get a table row.
_MAX_CARD_COUNT = 1000
_MAX_CARD_COUNT_FOR_POSSIBLE = 200
_MAX_CROP_BYTES = 12_000_000
_MAX_FRAME_BYTES = 8_000_000
_MAX_MARKER_COUNT = 500
_STREAM_BUFFER_COUNT = 20


def render_report(search: Search, db: Database) -> Iterator[bytes]:
    """Yield chunks, so that few images are in memory at a time."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {
        "box_style": _format_box_style,
        "data_uri": _encode_data_uri,
        "crop_uri": lambda view: _encode_data_uri(read_crop_jpeg(db, view.track, view.camera)),
        "frame_uri": lambda key: _encode_data_uri(read_image_jpeg(db, key)),
    }
    card_count, frame_indices = _select_cards(search.people, db)
    chunks = environment.get_template("report.html").stream(
        search=search,
        name=sanitize_text(search.directory.resolve().name),
        written_at=datetime.now().astimezone(),
        is_live=is_live_search_running(search.directory),
        cards=search.people[:card_count],
        other_people=search.people[card_count:],
        frame_indices=frame_indices,
        maps=_build_maps(search, db),
        person_format=person_format,
        pod_notice=POD_NOTICE,
        canopy_warning=CANOPY_WARNING,
    )
    chunks.enable_buffering(_STREAM_BUFFER_COUNT)
    return map(str.encode, chunks)


def _select_cards(people: Sequence[Person], db: Database) -> tuple[int, dict[ImageKey, int]]:
    """Return how many of `people` get images, and an index for each frame that is embedded."""
    frame_indices: dict[ImageKey, int] = {}
    crop_bytes = frame_bytes = 0
    for index, person in enumerate(people):
        max_count = _MAX_CARD_COUNT_FOR_POSSIBLE if person.status == "possible" else _MAX_CARD_COUNT
        if index >= max_count or crop_bytes > _MAX_CROP_BYTES or person.verdict == "rejected":
            return index, frame_indices
        crop_bytes += sum(len(read_crop_jpeg(db, v.track, v.camera) or b"") for v in person.views)
        for view in person.views[:1]:
            if view.image_key not in frame_indices and frame_bytes < _MAX_FRAME_BYTES:
                frame_indices[view.image_key] = len(frame_indices)
                frame_bytes += len(read_image_jpeg(db, view.image_key) or b"")
    return len(people), frame_indices


def _build_maps(search: Search, db: Database) -> list[tuple[StaticMap, int]]:
    """Return a map for each site, with the number of entries that it leaves out."""
    located = [p for p in search.people if p.position and p.verdict != "rejected"]
    if not search.coverage:  # without telemetry, entries can still be placed by hand
        groups = [(build_map_features([], search.segments, []), located)] if located else []
    else:
        groups = [
            (
                build_map_features(
                    [site],
                    _select_nearest(search.segments, site, search.coverage),
                    _select_nearest(search.gaps, site, search.coverage),
                ),
                _select_nearest(located, site, search.coverage),
            )
            for site in search.coverage
        ]
    return [
        (StaticMap(db, features, people[:_MAX_MARKER_COUNT]), len(people[_MAX_MARKER_COUNT:]))
        for features, people in groups
        if features.coverage or features.flights or people
    ]


def _select_nearest[T: Person | SegmentCoverage | Gap](
    items: Sequence[T], site: Coverage, sites: list[Coverage]
) -> list[T]:
    """Return those `items` whose nearest site is `site`."""
    if len(sites) == 1:
        return list(items)
    return [item for item in items if find_nearest_site(sites, *_get_position(item)) is site]


def _get_position(item: Person | SegmentCoverage | Gap) -> tuple[float, float]:
    if isinstance(item, Person):
        assert item.position is not None
        return item.position.latitude, item.position.longitude
    return item.shape.centroid.y, item.shape.centroid.x


def _encode_data_uri(data: bytes | None) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(data or b'').decode()}"


def _format_box_style(box: jpeg.Region, window: jpeg.Region) -> str:
    """Return the CSS that positions `box` in an element that shows the region `window`."""
    width, height = window[2] - window[0], window[3] - window[1]
    return (
        f"left:{(box[0] - window[0]) / width:.2%};top:{(box[1] - window[1]) / height:.2%};"
        f"width:{(box[2] - box[0]) / width:.2%};height:{(box[3] - box[1]) / height:.2%}"
    )
