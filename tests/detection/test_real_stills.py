"""Guards on the figures in docs/accuracy.md. Each minimum is about a point below the figure."""

import json

import pytest


@pytest.mark.parametrize(
    ("camera", "name", "min_iou", "min_ap"),
    [
        ("thermal", "hit-uav", 0.5, 0.85),
        ("thermal", "pop", 0.25, 0.85),
        ("thermal", "ltd-harbour", 0.5, 0.795),
        ("thermal", "asl", 0.5, 0.845),
        ("visible", "sard", 0.25, 0.75),
        ("visible", "visdrone", 0.5, 0.50),
        ("visible", "manipal", 0.25, 0.80),
    ],
)
def test_average_precision(cli, data, tmp_path, camera, name, min_iou, min_ap):
    directory, output_path = data / camera / name, tmp_path / "detections.json"
    cli(
        "detect", f"--{camera}", directory / "val", "--threads", 1, "--out", output_path, check=True
    )
    arguments = directory / "val.json", output_path, "--overlap", min_iou, "--json"
    assert json.loads(cli("evaluate", *arguments, check=True).stdout)["ap"] > min_ap
