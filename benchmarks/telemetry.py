"""Subtitle parsing time, relative to searching the video, and at ten times the size."""

import re
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Table, get_data_directory
from warmtrace.telemetry.read import read_telemetry

SAMPLE = "formats/dji_srt/DJI_20240822074151_0001_T_point0.SRT"
SEARCH_S_PER_FRAME = 0.006  # about what the default method takes on one core


def repeat_cues(text: str, copy_count: int) -> str:
    """Return `copy_count` copies, each an hour after the last."""
    return "".join(re.sub(r"\b00(?=:\d\d:\d\d,)", f"{hour:02}", text) for hour in range(copy_count))


def run(quick: bool) -> Iterator[Table]:
    text = (get_data_directory() / SAMPLE).read_text()
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        for copy_count in (1, 2 if quick else 10):
            path = Path(directory) / f"{copy_count}.srt"
            path.write_text(repeat_cues(text, copy_count))
            start_s = time.process_time()
            telemetry = read_telemetry(path)
            read_s = time.process_time() - start_s
            for time_s in telemetry.camera.times_s:
                telemetry.at(time_s)
            interpolate_s = time.process_time() - start_s - read_s
            cue_count = len(telemetry.camera.times_s)
            search_s = cue_count * SEARCH_S_PER_FRAME
            percentages = 100 * read_s / search_s, 100 * interpolate_s / search_s
            rows.append([cue_count, read_s, 1e6 * read_s / cue_count, *percentages])
    columns = ["Cues", "CPU s", "µs a cue", "Reading, % of search", "A pose a frame, % of search"]
    yield Table("Reading subtitles", columns, rows, "Searching is taken as 6 ms a frame.")
