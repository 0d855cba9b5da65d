"""Color clues and temperatures, applied to hand-made tracks on synthetic ground."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
import tifffile
from pytest import approx

import warmtrace
from warmtrace import Lens, Pipeline, Pose, Settings, Track
from warmtrace.core.detections import LISTED_SCORE, Temperature
from warmtrace.core.frame import Frame, FramePair
from warmtrace.core.settings.subject import SubjectSettings
from warmtrace.core.timer import StageTimer
from warmtrace.detection.color_patches import ColorPatchDetector
from warmtrace.tracking.subject import SubjectMatcher

RED, BLUE = (35, 25, 210), (200, 110, 30)
WIDTH, HEIGHT = 480, 320


def make_ground(width=WIDTH, seed=0, color=(60, 130, 110)):
    noise = np.random.default_rng(seed).normal(size=(HEIGHT, width))
    shading = 1 + 2 * cv2.GaussianBlur(noise, (0, 0), 3)
    return np.clip(shading[..., None] * color, 0, 255).astype(np.uint8)


def draw_patch(image, x, y, color=RED, size=12):
    image[y : y + size, x : x + size] = color
    return image


def detect_patches(image, color="red", pose=None):
    return ColorPatchDetector((color,)).detect_patches(Frame.from_bgr(0, 1, image, pose))[color]


def make_matcher(**settings):
    return SubjectMatcher(SubjectSettings(**settings), StageTimer())


def make_pair(time_s, image, is_still=False):
    return FramePair(time_s, visible=replace(Frame.from_bgr(time_s, 1, image), is_still=is_still))


@pytest.mark.parametrize("brightness", [1.0, 0.25])
@pytest.mark.parametrize(("color", "left"), [("red", 100), ("blue", 300), ("#1e6ec8", 300)])
def test_only_the_searched_color_is_detected_in_sun_and_shade(brightness, color, left):
    image = draw_patch(draw_patch(make_ground(), 100, 100), 300, 100, BLUE)
    patches = detect_patches((image * brightness).astype(np.uint8), color)
    assert patches.boxes == approx(np.array([[left, 100, left + 12, 112]]), abs=2)


def test_ground_of_the_searched_color_is_not_a_clue():
    assert len(detect_patches(make_ground(color=(40, 110, 190)), "orange")) == 0
    assert len(detect_patches(make_ground(), "green")) == 0


@pytest.mark.parametrize(("height_m", "expected_count"), [(30, 1), (400, 0)])
def test_patch_must_have_a_plausible_size_on_the_ground(height_m, expected_count):
    pose = Pose(47, 8, height_m, yaw_deg=0, pitch_deg=-90, lens=Lens.from_35mm(24))
    image = draw_patch(make_ground(), 100, 100, size=24)
    assert len(detect_patches(image, pose=pose)) == expected_count


def test_two_clues_keep_their_ids_while_the_camera_pans():
    ground = draw_patch(draw_patch(make_ground(900), 400, 100), 440, 110)
    matcher, reports = make_matcher(colors=("red",)), {}
    for index in range(25):
        image = np.ascontiguousarray(ground[:, 10 * index : 10 * index + WIDTH])
        for track in matcher.update(make_pair(index / 10, image), []):
            assert (track.is_clue, track.color, track.tier) == (True, "red", "possible")
            reports.setdefault(track.id, set()).add(track.visible_box[0] + 10 * index)
    assert sorted(reports) == [1, 2]
    assert sorted(map(list, reports.values())) == [[398], [438]]


def test_clues_in_unrelated_photos_are_not_joined():
    matcher = make_matcher(colors=("red",))
    images = [draw_patch(make_ground(seed=seed), 100, 100) for seed in range(3)]
    tracks = [matcher.update(make_pair(n, image, True), []) for n, image in enumerate(images)]
    assert [[track.id for track in frame] for frame in tracks] == [[1], [2], [3]]


def test_wearer_is_raised_and_absorbs_the_clue():
    matcher, image = make_matcher(colors=("red",)), draw_patch(make_ground(), 100, 100)
    (clue,) = matcher.update(make_pair(0, image), [])
    wearer = Track(1, 0.4, "detected", visible_box=(96, 90, 116, 130))
    other = Track(2, 0.4, "detected", visible_box=(296, 90, 316, 130))
    wearer, other, joined = matcher.update(make_pair(1, image), [wearer, other])
    assert len({clue.id, wearer.id, other.id}) == 3
    assert (joined.id, joined.same_as) == (clue.id, wearer.id)
    assert (wearer.color, wearer.tier, wearer.is_clue) == ("red", "likely", False)
    assert (other.color, other.score) == (None, 0.4)
    (rescored,) = matcher.update(FramePair(2), [Track(1, 0.01, "coasting")])
    assert (rescored.id, rescored.score) == (wearer.id, approx(clue.score))


def test_color_passes_to_the_track_that_a_duplicate_joins():
    matcher, image = make_matcher(colors=("red",)), draw_patch(make_ground(), 100, 100)
    matcher.update(make_pair(0, image), [Track(7, 0.4, "detected", visible_box=(96, 90, 116, 130))])
    late = [Track(7, 0.4, "coasting", same_as=3), Track(3, 0.4, "coasting")]
    duplicate, original = matcher.update(FramePair(1), late)
    assert (duplicate.same_as, original.color) == (original.id, "red")


@pytest.mark.parametrize(("colors", "expected_count"), [((), 0), (("red",), 1)])
def test_pipeline_reports_clues_only_when_asked(colors, expected_count):
    settings = Settings(subject=SubjectSettings(colors))
    pipeline = Pipeline(settings, detector=detect_nothing)
    tracks = pipeline.update(0, visible=draw_patch(make_ground(), 100, 100))
    assert [track.is_clue for track in tracks] == [True] * expected_count


def test_temperature_window_lowers_other_tracks_but_keeps_them_listed():
    temperatures_c = np.full((64, 80), 8, np.float32)
    temperatures_c[10:13, 10:12], temperatures_c[40:43, 10:12] = 29.04, 70
    frame = Frame(0, 1, np.zeros((128, 160), np.uint8), temperatures_c=temperatures_c)
    tracks = [
        Track(index, score, "detected", (18, top, 26, top + 10))
        for index, (score, top) in enumerate([(0.6, 18), (0.6, 78), (0.15, 78)])
    ]
    person, stove, faint = make_matcher(temperature_c=(20, 40)).update(FramePair(0, frame), tracks)
    assert (person.temperature, person.score) == (Temperature(29, 8), 0.6)
    assert stove.temperature.peak_c == 70 and LISTED_SCORE < stove.score < 0.3
    assert faint.score == LISTED_SCORE
    assert [t.score for t in make_matcher().update(FramePair(0, frame), tracks)] == [0.6, 0.6, 0.15]


def test_unusable_settings_warn_and_change_nothing():
    matcher = make_matcher(colors=("red",), temperature_c=(20, 40))
    tracks = [Track(1, 0.6, "detected", (18, 18, 26, 28))]
    pair = FramePair(0, Frame(0, 1, np.zeros((128, 160), np.uint8)))
    assert matcher.update(pair, tracks) == tracks
    no_color, no_temperature = matcher.get_warnings()
    assert "colour footage" in no_color and "not applied" in no_temperature


def read_properties(directory):
    features = json.loads((directory / "people.geojson").read_text("utf-8"))["features"]
    return [feature["properties"] for feature in features]


def detect_nothing(image):
    return [], []


def test_clue_is_exported_and_can_be_added_to_an_existing_search(tmp_path):
    photo, out = tmp_path / "a.png", tmp_path / "out"
    cv2.imwrite(str(photo), draw_patch(make_ground(), 100, 100))
    warmtrace.track(visible=photo, out=out, detector=detect_nothing)
    assert read_properties(out) == []
    settings = Settings(subject=SubjectSettings(("red",)))
    warmtrace.track(visible=photo, out=out, detector=detect_nothing, settings=settings)
    assert [(entry["kind"], entry["color"]) for entry in read_properties(out)] == [("clue", "red")]


def test_temperatures_of_a_linear_tiff_are_exported(tmp_path):
    temperatures_c = np.random.default_rng(0).normal(10, 0.5, (256, 320))
    temperatures_c[100:112, 100:106] = 30
    xmp = b'<rdf:RDF><rdf:Description FLIR:TlinearGain="0.01"/></rdf:RDF>'
    counts = np.round((temperatures_c + 273.15) * 100).astype(np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", counts, extratags=[(700, "B", len(xmp), xmp, True)])
    warmtrace.track(
        thermal=tmp_path / "a.tif",
        out=tmp_path / "out",
        detector=lambda image: ([[98, 98, 108, 114]], [0.9]),
    )
    (entry,) = read_properties(tmp_path / "out")
    assert (entry["peak_temperature_c"], entry["background_temperature_c"]) == (30, 10)
