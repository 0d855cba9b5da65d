"""Runs every Python example in the README, the docs and `examples/`, on simulated files."""

import json
import re
import shutil
import subprocess
import sys
import threading
from contextlib import ExitStack, closing
from pathlib import Path

import cv2
import pytest

import warmtrace
from warmtrace.lab.simulate.scenes import scene
from warmtrace.lab.stream_server import StreamPublisher, encode_low_latency, find_free_port

ROOT = Path(__file__).parents[1]
CODE_BLOCK = re.compile(r"^```python\n(.*?)^```$", re.DOTALL | re.MULTILINE)
PAGES = [
    path
    for path in sorted([ROOT / "README.md", *(ROOT / "docs").rglob("*.md")])
    if CODE_BLOCK.search(path.read_text("utf-8"))
]
FLIGHT = scene("crossing", duration_s=0.4)


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory):
    """The files that the examples name."""
    directory = tmp_path_factory.mktemp("examples")
    files = FLIGHT.write(tmp_path_factory.mktemp("card"))
    for camera, stem in ("thermal", "DJI_0001_T"), ("visible", "DJI_0001_V"), ("thermal", "T"):
        for suffix in ".MP4", ".SRT":
            shutil.copy(files.video(camera).with_suffix(suffix), directory / f"{stem}{suffix}")
    FLIGHT.write_terrain(directory / "valley.tif")
    image = FLIGHT.render_image("thermal", 1)
    cv2.imwrite(directory / "DJI_0002_T.JPG", image)
    (directory / "hit-uav" / "val").mkdir(parents=True)
    cv2.imwrite(directory / "hit-uav" / "val" / "1.jpg", image)
    labels = {
        "images": [{"id": 1, "file_name": "1.jpg", "width": 640, "height": 512}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [9, 9, 8, 16]}],
        "categories": [{"id": 1, "name": "person"}],
    }
    (directory / "hit-uav" / "val.json").write_text(json.dumps(labels))
    return directory


def stop_after_first_frame(monkeypatch):
    """Make `track` set its `stop` event, which an example leaves to another thread."""
    track = warmtrace.track

    def track_until_first_frame(*arguments, **options):
        if stop := options.get("stop"):
            options["progress"] = warmtrace.Progress()
            options["progress"].advance = lambda frames: stop.set()
        return track(*arguments, **options)

    monkeypatch.setattr(warmtrace, "track", track_until_first_frame, raising=False)


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.stem)
def test_documented_code_runs(page, input_directory, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(input_directory, tmp_path / "files"))
    stop_after_first_frame(monkeypatch)
    frame, blocks = FLIGHT.render_frame("thermal", 1), CODE_BLOCK.findall(page.read_text("utf-8"))
    # The names that the examples leave to the reader.
    namespace = {
        "warmtrace": warmtrace,
        "threading": threading,
        "time_s": 0.0,
        "gray": frame.grey,
        "bgr": FLIGHT.render_image("visible", 1),
        "pose": frame.pose,
        "address": f"udp://127.0.0.1:{find_free_port()}",
    }
    with ExitStack() as stack:
        if any("address" in block for block in blocks):
            video = encode_low_latency(tmp_path / "stream.mp4", [frame.grey] * 10, 10)
            stack.enter_context(closing(StreamPublisher(video, namespace["address"])))
        for block in blocks:
            exec(compile(block, page, "exec"), namespace)


@pytest.mark.parametrize("path", sorted((ROOT / "examples").glob("*.py")), ids=lambda p: p.stem)
def test_example_program_locates_people(path, tmp_path):
    process = subprocess.run([sys.executable, path, tmp_path], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    assert len(re.findall(r"person \d.* at 46\.5", process.stdout)) >= 2
