import json
import shutil

import pytest
from click.testing import CliRunner

from warmtrace.cli.evaluate import evaluate
from warmtrace.core.errors import InputError
from warmtrace.lab.simulate.scenes import scene


def run_evaluate(*arguments):
    return CliRunner().invoke(evaluate, list(map(str, arguments)), catch_exceptions=False)


def get_rows(result):
    return {(row["sequence"], row["method"]): row for row in json.loads(result.stdout)["results"]}


def write_track(path, frame_count, score=1):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{n},1,1,1,10,20,{score}\n" for n in range(1, frame_count + 1)))
    return path


@pytest.fixture
def root(tmp_path):
    """Two sequences, of 10 and 30 frames, and two trackers' results."""
    write_track(tmp_path / "data/a/gt.txt", 10)
    write_track(tmp_path / "data/b/gt/gt.txt", 30)
    (tmp_path / "data/unlabeled").mkdir()
    write_track(tmp_path / "full/a.txt", 10, 0.9)
    write_track(tmp_path / "full/b.txt", 30, 0.35)
    write_track(tmp_path / "partial/a.txt", 10)
    write_track(tmp_path / "partial/b.txt", 0)
    return tmp_path


def test_results_are_pooled_by_boxes_and_swept(root):
    result = run_evaluate(root / "data", root / "full", root / "partial", "--json", "--sweep")
    rows = get_rows(result)
    assert rows["(pooled)", "full"]["hota"] == pytest.approx(1)
    pooled = rows["(pooled)", "partial"]
    assert (pooled["people"], pooled["recall"], pooled["idf1"]) == (2, 0.25, 0.4)
    sweep = json.loads(result.stdout)["sweep"]
    assert [row["recall"] for row in sweep if row["method"] == "full"] == [1] * 3 + [0.25] * 6
    assert "unlabeled" in result.stderr


def test_missing_result_is_an_error_and_is_not_pooled(root):
    write_track(root / "data/c/gt.txt", 5)
    write_track(root / "full/c.txt", 1)
    plot = root / "curves.svg"
    result = run_evaluate(root / "data", root / "full", root / "partial", "--sweep", "--plot", plot)
    assert result.exit_code == 1
    assert "c, partial" in str(result.exception)
    assert "Not pooled, since a method has no result: c" in result.stdout
    assert ["(pooled)", "full", "100.0%"] in [
        line.split()[:3] for line in result.stdout.split("\n")
    ]
    assert "Score threshold" in plot.read_text()


def test_one_result_is_not_scored_against_every_sequence(root):
    with pytest.raises(InputError, match="a result for each sequence"):
        run_evaluate(root / "data", root / "full/a.txt")


def test_video_detections_are_scored_against_mot_labels(tmp_path):
    labels, results = write_track(tmp_path / "gt.txt", 4), tmp_path / "results.json"
    entry = {"file_name": "clip.mp4", "bbox": [0, 0, 10, 20], "score": 0.9}
    entries = [entry | {"image_id": frame} for frame in (1, 2, 3, 6)]
    results.write_text(json.dumps(entries))
    scores = json.loads(run_evaluate(labels, results, "--json").stdout)
    assert (scores["pictures"], scores["recall"], scores["precision_likely"]) == (6, 0.75, 0.75)
    results.write_text(json.dumps([*entries, entries[0] | {"file_name": "other.mp4"}]))
    with pytest.raises(InputError, match="one video at a time"):
        run_evaluate(labels, results)


def test_tracks_are_scored_against_coco_frames(tmp_path):
    labels = tmp_path / "thermal.json"
    content = {
        "images": [{"id": frame, "file_name": f"clip.mp4#{frame}"} for frame in (1, 2, 3, 4)],
        "annotations": [{"image_id": frame, "bbox": [0, 0, 10, 20]} for frame in (1, 2, 3, 4)],
    }
    labels.write_text(json.dumps(content))
    result = run_evaluate(labels, write_track(tmp_path / "tracks.txt", 3), "--json")
    assert json.loads(result.stdout)["recall_likely"] == 0.75


@pytest.fixture(scope="module")
def sequences(tmp_path_factory):
    directory = tmp_path_factory.mktemp("sequences")
    files = scene("crossing", visible=None, duration_s=1).write(tmp_path_factory.mktemp("card"))
    (directory / "crossing").mkdir()
    shutil.copy(files.video("thermal"), directory / "crossing/thermal.mp4")
    shutil.copy(files.get_truth_path("thermal"), directory / "crossing/gt.txt")
    return directory


@pytest.mark.parametrize(("options", "key"), [([], "idf1"), (["--detect"], "ap")])
def test_method_is_run_and_its_kept_results_score_the_same(sequences, tmp_path, options, key):
    common = "--overlap", 0.25, "--json"
    running = "--method", "fused", "--threads", 1, "--out", tmp_path, *options
    row = get_rows(run_evaluate(sequences, *common, *running))["crossing", "fused"]
    assert row[key] > 0.5 and row["seconds"] > 0
    rescored = get_rows(run_evaluate(sequences, tmp_path / "fused", *common))["crossing", "fused"]
    assert rescored[key] == row[key]
    with pytest.raises(InputError, match="already exists"):
        run_evaluate(sequences, *running)


def test_method_without_its_camera_is_skipped(root):
    (root / "data/a/visible").mkdir()
    result = run_evaluate(root / "data/a", root / "full", "--method", "kummerle")
    assert result.exit_code == 0
    assert "kummerle: skipped: it needs thermal footage" in result.stderr
