"""Segment files, segment figures and gaps."""

import json
import zipfile

import numpy as np
import pytest
import shapely
from pytest import approx

from warmtrace.core.errors import InputError
from warmtrace.results.coverage import Coverage, CoverageArea
from warmtrace.results.segments.reader import read_segment_file
from warmtrace.results.segments.statistics import find_segment_name, measure_segments
from warmtrace.storage.segments import Segment

RING = [(8.3, 46.5), (8.302, 46.5), (8.302, 46.501), (8.3, 46.501), (8.3, 46.5)]
NAME = "Rüti <A>"
SITE = Coverage((46.5, 8.3))


def encode_geojson(ring, kind="Polygon"):
    points = [[*point, 0, 0] for point in ring]  # CalTopo adds an elevation and a time
    coordinates = [points] if kind == "Polygon" else points
    features = [
        (None, {"class": "Folder", "title": "Day 1"}),
        ({"type": "Point", "coordinates": ring[0]}, {"class": "Marker", "title": "IPP"}),
        ({"type": "LineString", "coordinates": points}, {"class": "AppTrack", "title": "Team 1"}),
        ({"type": kind, "coordinates": coordinates}, {"class": "Assignment", "title": NAME}),
    ]
    return json.dumps({"features": [{"geometry": g, "properties": p} for g, p in features]})


def encode_kml(ring):
    points = "\n".join(f"{longitude}, {latitude}, 0" for longitude, latitude in ring)
    return (
        '<kml xmlns="http://www.opengis.net/kml/2.2"><Folder><Placemark><name>Rüti &lt;A></name>'
        "<MultiGeometry><Polygon><outerBoundaryIs><LinearRing>"
        f"<coordinates>{points}</coordinates></LinearRing></outerBoundaryIs></Polygon>"
        "</MultiGeometry></Placemark></Folder></kml>"
    )


def encode_gpx(ring):
    points = "".join(f'<trkpt lon="{longitude}" lat="{latitude}"/>' for longitude, latitude in ring)
    return f"<gpx><trk><name>Rüti &lt;A></name><trkseg>{points}</trkseg></trk></gpx>"


ENCODERS = {"json": encode_geojson, "kml": encode_kml, "gpx": encode_gpx}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("suffix", ENCODERS)
def test_random_polygons_round_trip(tmp_path, suffix, encoding):
    rng, path = np.random.default_rng(0), tmp_path / f"segments.{suffix.upper()}"
    for _ in range(5):
        points = rng.uniform((-179, -80), (179, 80)) + rng.normal(0, 0.01, (9, 2))
        polygon = shapely.MultiPoint(points).convex_hull
        path.write_text(ENCODERS[suffix](list(polygon.exterior.coords)), encoding)
        (segment,) = read_segment_file(path)
        assert segment.name == NAME and shapely.geometry.shape(segment.geometry).equals(polygon)


def test_kmz_and_closed_line_are_read(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.kmz", "w") as archive:
        archive.writestr("doc.kml", encode_kml(RING))
    (tmp_path / "a.geojson").write_text(encode_geojson(RING, "LineString"))
    assert read_segment_file(tmp_path / "a.kmz") == read_segment_file(tmp_path / "a.geojson")


def test_self_intersecting_polygon_keeps_both_lobes(tmp_path):
    (tmp_path / "a.json").write_text(encode_geojson([RING[i] for i in (0, 2, 1, 3, 0)]))
    (segment,) = read_segment_file(tmp_path / "a.json")
    assert shapely.geometry.shape(segment.geometry).area == approx(1e-6)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", None, "cannot read"),
        ("a.shp", "", "must be a"),
        ("a.json", "[1]", "not a valid"),
        ("a.kmz", "text", "not a valid"),
        ("a.kml", '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "not a valid"),
        ("a.gpx", encode_gpx(RING[:-1]), "no polygons or closed lines"),
        ("a.json", encode_geojson([(x + 2.6e6, y) for x, y in RING]), "WGS 84"),
    ],
)
def test_invalid_file_raises_input_error(tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_text(content, "utf-8")
    with pytest.raises(InputError, match=message):
        read_segment_file(tmp_path / name)


def make_segment(name, *bounds_m):
    return Segment(name, shapely.geometry.mapping(SITE.shape_to_degrees(shapely.box(*bounds_m))))


def make_site(*areas):
    return Coverage(
        SITE.origin,
        areas=[
            CoverageArea("poorly" if flaw else "well", flaw, shapely.box(west, 0, east, 100), pod)
            for west, east, flaw, pod in areas
        ],
    )


def test_segment_figures_and_gaps():
    site = make_site(
        (0, 50, "", 0.8),
        (52, 100, "", 0.8),
        (100, 150, "people hard to detect", 0.2),
        (150, 180, "low in contrast", 0.0),
    )
    segments = [make_segment("A", 0, 0, 200, 100), make_segment("B", 9000, 0, 9200, 200)]
    (first, second), gaps = measure_segments(segments, [site, site])
    assert first.area_m2 == approx(20_000, rel=1e-3)
    assert (first.covered_fraction, first.well_seen_fraction) == approx((0.74, 0.49), abs=1e-3)
    assert (first.pod, second.covered_fraction, second.pod) == (0.44, 0, 0)
    assert [(gap.rank, gap.segment, gap.pod) for gap in gaps] == [(1, "B", 0), (2, "A", 0.1)]
    assert [gap.area_m2 for gap in gaps] == approx([40_000, 10_000], rel=1e-3)
    assert find_segment_name([first, second], gaps[1].latitude, gaps[1].longitude) == "A"
    assert find_segment_name([first, second], 0, 0) is None


def test_unmeasured_pod_is_not_reported_as_a_number():
    (segment,), _ = measure_segments(
        [make_segment("A", 0, 0, 99, 99)], [make_site((0, 50, "", None))]
    )
    assert segment.pod is None and segment.covered_fraction == approx(0.505, abs=1e-3)


def test_strip_between_lanes_is_a_gap_without_segments():
    site = make_site((0, 50, "", 0.8), (70, 120, "", 0.8), (120, 900, "oblique", 0.0))
    _, (gap,) = measure_segments([], [site])
    assert gap.area_m2 == approx(2000, rel=0.05)
