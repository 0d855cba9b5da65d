import json
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

import warmtrace
from warmtrace.core import boxes, homography
from warmtrace.core.errors import InputError
from warmtrace.core.frame import Frame, FramePair
from warmtrace.core.rig import Rig
from warmtrace.core.settings import Settings
from warmtrace.core.settings.kummerle import KummerleSettings
from warmtrace.core.timer import StageTimer
from warmtrace.methods.kummerle import BUNDLED_MODEL_DIRECTORY
from warmtrace.methods.kummerle.method import Kummerle

DOUBLE_SCALE_RIG = Rig(homography.make_scaling(2, 2))


def draw_people(*centers, scale=1, background=70, level=200):
    """Draw upright people 24 px tall, supersampled for subpixel motion."""
    gray = np.full((480, 640), background, np.uint8)
    for x, y in (np.reshape(centers, (-1, 2)) * 4).astype(int).tolist():
        cv2.circle(gray, (x, y - 35), 8, level, -1)
        cv2.ellipse(gray, (x, y - 8), (15, 22), 0, 0, 360, level, -1)
        for side in -1, 1:
            cv2.line(gray, (x + 5 * side, y), (x + 7 * side, y + 40), level, 9)
    size = (160 * scale, 120 * scale)
    small = cv2.resize(cv2.GaussianBlur(gray, (0, 0), 3), size, interpolation=cv2.INTER_AREA)
    return small + np.random.default_rng(0).integers(0, 3, small.shape, np.uint8)


def create_method(**settings):
    return Kummerle(KummerleSettings(**settings), StageTimer())


def make_pair(thermal=None, visible=None, time_s=0.0, rig=DOUBLE_SCALE_RIG):
    frames = (None if gray is None else Frame(time_s, 1, gray) for gray in (thermal, visible))
    return FramePair(time_s, *frames, rig)


def track_images(images, fps=20, **settings):
    pipeline = warmtrace.Pipeline(Settings("kummerle", kummerle=KummerleSettings(**settings)))
    return [pipeline.update(index / fps, thermal=gray) for index, gray in enumerate(images)]


def get_center(box):
    return boxes.get_centers(np.array(box))


def test_each_person_is_detected_once():
    detections = create_method().detect(make_pair(draw_people((40, 50), (110, 70))))["thermal"]
    likely = detections[detections.scores >= 0.5]
    np.testing.assert_allclose(
        sorted(get_center(likely.boxes).tolist()), [(40, 50), (110, 70)], atol=4
    )


def test_visible_stage_shifts_the_logit_only_where_usable():
    def compute_score(visible, **options):
        return (
            create_method()
            .detect(make_pair(draw_people((80, 60), level=90), visible, **options))["thermal"]
            .scores[0]
        )

    def compute_logit(visible, **options):
        return np.log(compute_score(visible, **options) / (1 - compute_score(visible, **options)))

    thermal_only, person = (
        compute_logit(None),
        draw_people((82, 59), scale=2, background=170, level=40),
    )
    wall = np.tile(np.arange(240, dtype=np.uint8)[:, None] // 12 % 2 * 150, 320)
    assert compute_logit(person) > thermal_only + 1 and compute_logit(wall) < thermal_only - 1
    assert compute_logit(draw_people(scale=2, background=3)) == thermal_only
    assert compute_logit(wall, rig=Rig(homography.make_translation(900, 0))) == thermal_only
    assert compute_logit(wall, rig=None) == thermal_only


def test_bing_tracks_a_curve_without_the_detector():
    path = [(80 + 30 * np.cos(step / 10), 60 + 25 * np.sin(step / 10)) for step in range(50)]
    results = track_images(map(draw_people, path), detect_every_s=10, unconfirmed_after_s=10)
    for center, (track,) in zip(path[1:], results[1:], strict=True):
        assert (track.id, track.state) == (1, "followed")
        assert np.hypot(*get_center(track.thermal_box) - center) < 5


def test_passing_tracks_keep_their_ids():
    paths = [((30 + 2 * step, 52), (130 - 2 * step, 68)) for step in range(50)]
    results = track_images(draw_people(*paired) for paired in paths)
    first, last = (sorted(results[i], key=lambda track: track.thermal_box[1]) for i in (0, -1))
    assert len(first) == 2 and [t.id for t in first] == [t.id for t in last]
    assert {track.tier for track in last} == {"likely"}


def test_track_ends_outside_the_image_and_ids_are_not_reused():
    leaving = [draw_people((120 + 3 * step, 60)) for step in range(20)]
    results = track_images([*leaving, *[draw_people()] * 20, *[draw_people((50, 60))] * 6])
    assert results[39] == []
    assert all(track.thermal_box[2] <= 160 for tracks in results for track in tracks)
    assert results[-1][0].id > results[0][0].id


def test_single_detection_is_possible_and_lost_track_stays_likely():
    def get_final_tier(frames):
        results = track_images([draw_people((80, 60))] * frames + [draw_people()] * 30)
        assert results[frames][0].state == "coasting" and results[-1] == []
        return [track for tracks in results for track in tracks][-1].tier

    assert (get_final_tier(1), get_final_tier(20)) == ("possible", "likely")


def test_low_frame_rate_keeps_the_track():
    results = track_images([draw_people((80 + step, 60)) for step in range(5)], fps=1)
    assert [[track.id for track in tracks] for tracks in results] == [[1]] * 5


def test_stills_and_size_changes_reset_tracks():
    kummerle, gray = create_method(), draw_people((80, 60))
    stills = [FramePair(t, replace(Frame(t, 1, gray), is_still=True)) for t in (0.0, 0.1)]
    results = [kummerle.update(p) for p in (*stills, make_pair(gray[:100].copy(), time_s=0.2))]
    assert [[track.id for track in tracks] for tracks in results] == [[1], [2], [3]]


def test_unpaired_visible_frame_gets_predicted_boxes():
    kummerle, visible = create_method(), draw_people((80, 60), scale=2)
    assert kummerle.update(make_pair(None, visible)) == []
    (paired,) = kummerle.update(make_pair(draw_people((80, 60)), visible, 0.01))
    (track,) = kummerle.update(make_pair(None, visible, 0.02))
    assert paired.seen_by == ("thermal", "visible") and track.thermal_box is None
    np.testing.assert_allclose(track.visible_box, np.multiply(paired.thermal_box, 2))
    assert kummerle.update(make_pair(None, visible, 5.0)) == []


def test_visible_only_input_raises():
    with pytest.raises(InputError, match="needs thermal"):
        create_method().detect(make_pair(None, draw_people(), rig=None))
    kummerle = create_method()
    with pytest.raises(InputError, match="needs thermal"):
        for step in range(30):
            kummerle.update(make_pair(None, draw_people(), step / 10, rig=None))


@pytest.mark.parametrize("shape", [(1, 1), (3, 200), (64, 64)])
def test_tiny_flat_and_noisy_images_leave_no_tracks(shape):
    noise = np.random.default_rng(0).integers(0, 256, (8, *shape), np.uint8)
    results = track_images([*noise, *np.zeros((30, *shape), np.uint8)], birth_score=0.02)
    assert results[-1] == []


def test_models_directory_without_models_raises(tmp_path):
    with pytest.raises(InputError, match="contains no kummerle models"):
        create_method(models=str(tmp_path))


def test_trained_models_are_used(tmp_path):
    pytest.importorskip("sklearn")
    from warmtrace.lab.train.kummerle.train import train_kummerle

    rng, images, labels = np.random.default_rng(0), [], []
    for index in range(8):
        x, y = rng.uniform(20, 100, 2)
        # The labels mark the inverted figure as a person, and the upright one as background.
        cv2.imwrite(
            str(tmp_path / f"{index}.png"),
            np.hstack([draw_people((x, y))[::-1], draw_people((x, y))]),
        )
        images.append({"id": index, "file_name": f"{index}.png"})
        labels.append({"image_id": index, "category_id": 1, "bbox": [x - 6, 108 - y, 12, 24]})
    coco = tmp_path / "train.json"
    coco.write_text(json.dumps({"images": images, "annotations": labels}))
    train_kummerle([coco], [coco], tmp_path / "out")
    written = {path.name for path in (tmp_path / "out").iterdir()}
    assert written == {path.name for path in BUNDLED_MODEL_DIRECTORY.glob("kummerle_*")}
    image = np.hstack([draw_people((70, 50)), draw_people((70, 50))[::-1]])
    detections = create_method(models=str(tmp_path / "out")).detect(make_pair(image))["thermal"]
    np.testing.assert_allclose(get_center(detections.boxes[0]), (230, 70), atol=4)

    coco.write_text(json.dumps({"images": images, "annotations": []}))
    with pytest.raises(InputError, match="too few images with people"):
        train_kummerle([coco], [], tmp_path / "out")


def test_hit_uav_miss_rate(data):
    from warmtrace.footage.images.decoder import read_image
    from warmtrace.lab.evaluate.detection import compute_curve
    from warmtrace.lab.labels import read_labels

    truth, kummerle = read_labels(data / "thermal" / "hit-uav" / "val.json"), create_method()
    frames = (read_image(still.path, "thermal") for still in truth)
    detections = [kummerle.detect(FramePair(0.0, frame))["thermal"] for frame in frames]
    curve = compute_curve(truth, detections, iou_threshold=0.25)
    assert curve.get_miss_rate(0.1) <= 0.68
    assert curve.get_miss_rate(1) <= 0.42
    assert curve.precision[curve.thresholds >= 0.5][-1] >= 0.8


def test_asl_idf1(data, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[3])
    from benchmarks.replication import ASL_CLIPS, load_clip, pool_idf1

    clips = [load_clip(name) for name in ASL_CLIPS]
    results = [(clip.truth, clip.collect_tracks(create_method().update)) for clip in clips]
    assert min(pool_idf1([result]) for result in results) > 0.3
    assert pool_idf1(results) >= 0.45


def test_visible_objectness_tracks_and_tolerates_missing_visible_frames():
    method = create_method(visible_objectness=True, detect_every_s=10, unconfirmed_after_s=10)
    for step in range(12):
        center = (60 + 2 * step, 60)
        visible = draw_people(center, scale=2) if step % 3 < 2 else None
        if visible is not None:
            visible[::16] = 120  # a textureless image would be ignored
        (track,) = method.update(make_pair(draw_people(center), visible, step / 20))
    assert track.state == "followed"
    assert np.hypot(*get_center(track.thermal_box) - center) < 4
