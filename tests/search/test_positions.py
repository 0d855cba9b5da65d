"""Positions, coverage and segments through the whole of `track`."""

import json
import math
import re
import shutil

import pytest
import shapely
from pytest import approx

import warmtrace
from warmtrace.lab.simulate.geometry import Optics, to_degrees
from warmtrace.lab.simulate.scenes import scene
from warmtrace.locate.geodesy import degrees_to_meters
from warmtrace.results.editing import actions
from warmtrace.storage.database import Database

FLIGHT = scene("survey", visible=None, thermal=Optics((640, 512), 40, fps=10), duration_s=6)


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return FLIGHT.write(tmp_path_factory.mktemp("card")).video("thermal")


def copy_with_height_offset(video, directory, offset_m):
    subtitles = re.sub(
        r"(?<=rel_alt: )\S+",
        lambda match: f"{float(match[0]) + offset_m:.3f}",
        video.with_suffix(".SRT").read_text(),
    )
    (directory / video.name).with_suffix(".SRT").write_text(subtitles)
    return shutil.copy(video, directory)


def measure_miss_m(entry, person_id):
    truth = FLIGHT.positions(entry.last_seen_s)[person_id]
    return math.hypot(*degrees_to_meters(entry.latitude, entry.longitude, *truth))


@pytest.mark.parametrize("offset_m", [60, -80])
def test_takeoff_height_does_not_affect_positions_or_coverage(video, tmp_path, offset_m):
    search = warmtrace.track(
        copy_with_height_offset(video, tmp_path, offset_m), out=tmp_path / "out"
    )
    assert not search.warnings
    for person_id in (1, 2, 3):
        miss_m, _, entry = min(
            (measure_miss_m(entry, person_id), entry.id, entry) for entry in search.people
        )
        assert miss_m < 2 < entry.error_m < 12
        assert FLIGHT.people[person_id - 1].posture == "walking" or not entry.location.path
    assert sum(area.shape.area for area in search.coverage[0].areas) == approx(5900, rel=0.05)


def test_segments_can_be_added_to_a_finished_search(cli, video, tmp_path):
    corners = [to_degrees(*corner)[::-1] for corner in ((0, 0), (100, 40))]
    feature = {
        "type": "Feature",
        "geometry": shapely.geometry.mapping(shapely.box(*corners[0], *corners[1])),
        "properties": {"title": "East slope"},
    }
    (tmp_path / "segments.json").write_text(json.dumps(feature))
    directory = tmp_path / "out"
    warmtrace.track(video, out=directory)
    result = cli("track", video, "--segments", tmp_path / "segments.json", "--out", directory)
    assert result.returncode == 0 and "East slope: " in result.stdout, result.stderr
    (segment,) = json.loads((directory / "segments.geojson").read_text())["features"]
    assert 0.15 < segment["properties"]["pod"] <= segment["properties"]["covered_fraction"] < 0.4
    gap = json.loads((directory / "gaps.geojson").read_text())["features"][0]["properties"]
    assert gap["segment"] == "East slope" and gap["area_m2"] > 2400


def test_changed_flight_settings_relocate_people_and_keep_verdicts(video, tmp_path):
    directory, config = tmp_path / "out", tmp_path / "flight.toml"
    before = warmtrace.track(video, out=directory).people[0]
    with Database(directory) as db:
        actions.set_verdicts(db, "", [before.id], "confirmed")
    config.write_text("[flight]\nboresight_deg = [5, 0, 0]\n")
    after = warmtrace.track(video, settings=config, out=directory).people[0]
    assert (after.id, after.verdict) == (before.id, "confirmed")
    east_m, _ = degrees_to_meters(
        before.latitude, before.longitude, after.latitude, after.longitude
    )
    assert 3 < east_m < 8
    assert warmtrace.track(video, out=directory).people[0].position == after.position
