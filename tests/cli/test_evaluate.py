import json

import pytest


@pytest.fixture
def coco_paths(tmp_path):
    labels = {
        "images": [{"id": 7, "file_name": "a.jpg"}, {"id": 8, "file_name": "b.jpg"}],
        "annotations": [{"image_id": n, "category_id": 1, "bbox": [0, 0, 10, 20]} for n in (7, 8)],
    }
    results = [{"file_name": "a.jpg", "image_id": 1, "bbox": [5, 0, 10, 20], "score": 0.9}]
    paths = tmp_path / "labels.json", tmp_path / "results.json"
    for path, content in zip(paths, (labels, results), strict=True):
        path.write_text(json.dumps(content))
    return paths


def test_detections_as_json_with_a_plot(cli, coco_paths, tmp_path):
    result = cli(
        "evaluate", *coco_paths, "--overlap", 0.25, "--json", "--plot", tmp_path / "curves.svg"
    )
    scores = json.loads(result.stdout)
    assert (scores["ap"], scores["recall"], scores["ap_50_95"]) == pytest.approx((51 / 101, 0.5, 0))
    assert "False positives per image" in (tmp_path / "curves.svg").read_text()
    assert result.stderr == "" or "font cache" in result.stderr


def test_single_target_as_a_table_with_a_plot(cli, tmp_path):
    (tmp_path / "target.txt").write_text("1,1,1,1,10,20\n2,1,1,1,10,20\n")
    (tmp_path / "tracks.txt").write_text("1,5,1,1,10,20,0.9\n")
    result = cli("evaluate", "target.txt", "tracks.txt", "--plot", "curves.png", cwd=tmp_path)
    table = dict(line.rsplit(None, 1) for line in result.stdout.splitlines() if line)
    assert (table["HOTA"], table["Target's frames covered"]) == ("50.0%", "50.0%")
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")


def test_invalid_input_prints_one_line(cli, coco_paths, tmp_path):
    for arguments in (
        coco_paths[::-1],
        (coco_paths[0], tmp_path / "absent.json"),
        (coco_paths[0], tmp_path),
    ):
        result = cli("evaluate", *arguments)
        assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (1, "", 1)
        assert str(tmp_path) in result.stderr
