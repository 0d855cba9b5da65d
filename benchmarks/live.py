"""A simulated flight over RTSP: delay, memory, time to alert, and ten server restarts.

For another frame_count: `python -m benchmarks.live --seconds 600`.
"""

import argparse
import json
import resource
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, redirect_stdout
from pathlib import Path

import numpy as np

from benchmarks.harness import (
    BenchmarkSkipped,
    Table,
    call_in_subprocess,
    format_percent,
    get_cache_directory,
)
from warmtrace.core import boxes

FPS = 30
WARMUP_S = 5.0  # the first frames load libraries
DOWN_S, UP_S = 1.0, 6.0


def run(quick: bool) -> Iterator[Table]:
    yield from measure_stream(15 if quick else 60, 2 if quick else 10)


def measure_stream(seconds: float, restart_count: int) -> Iterator[Table]:
    from warmtrace.lab.simulate.scenes import scene
    from warmtrace.lab.stream_server import StreamPublisher, StreamServer, encode_low_latency

    if shutil.which("mediamtx") is None:
        raise BenchmarkSkipped("needs mediamtx on the PATH")
    flight = scene("survey", visible=None)
    numbers = flight.get_frame_numbers("thermal")
    images = (flight.render_image("thermal", number) for number in numbers)
    video = (
        get_cache_directory("live", lambda cache: encode_low_latency(cache / "a.mp4", images, FPS))
        / "a.mp4"
    )
    with (
        tempfile.TemporaryDirectory() as directory,
        closing(StreamServer(Path(directory))) as server,
    ):
        url = server.get_url("rtsp", "thermal")
        with closing(StreamPublisher(video, url)) as publisher:
            log = call_in_subprocess(
                "benchmarks.live:run_search", url, Path(directory, "steady"), seconds
            )
            yield build_latency_table(log, seconds)
            yield build_alert_table(log, flight.truth("thermal"), len(numbers), publisher.started_s)
            if restart_count:
                yield build_restart_table(server, url, Path(directory, "broken"), restart_count)


def run_search(url: str, output_directory: Path, seconds: float) -> dict:
    """Runs in its own process. Times are `time.monotonic`, which processes share."""
    from warmtrace.core.settings import Settings
    from warmtrace.footage.discovery.recordings import discover_recordings
    from warmtrace.search.job import SearchJob
    from warmtrace.search.live import LiveOptions, track_live
    from warmtrace.search.progress import Progress

    # Preallocated, so that the log does not show as memory growth.
    steps = np.full((int(seconds * FPS * 1.2), 3), np.nan)
    likely, alerts, count = {}, [], 0

    class AlertLog:
        def write(self, line):
            alert = json.loads(line)
            if alert["event"] == "found":
                alerts.append((time.monotonic(), alert["id"], alert["tier"]))

        def flush(self):
            pass

    def on_tracks(pair, tracks, latency_s):
        nonlocal count
        now = time.monotonic()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        steps[count] = now, latency_s, peak / (1e6 if sys.platform == "darwin" else 1e3)
        count += 1
        for track in tracks:
            if track.tier == "likely" and track.state != "coasting" and not track.overlay:
                likely.setdefault(track.id, (now - latency_s, track.thermal_box))
        if count == 1:
            (output_directory / "started").touch()
        if now - steps[0, 0] > seconds or count == len(steps):
            options.stop.set()

    options = LiveOptions(alerts="-", on_tracks=on_tracks)
    watchdog = threading.Timer(seconds + 30, options.stop.set)
    watchdog.daemon = True
    watchdog.start()
    recording = discover_recordings([], url, None, None).recordings[0]
    with redirect_stdout(AlertLog()):
        search_result = track_live(
            SearchJob(recording, "live", output_directory, Settings()), Progress(), options
        )
    people = {person.id for person in search_result.people}
    return {"steps": steps[:count], "likely": likely, "alerts": alerts, "people": people}


def build_latency_table(log: dict, seconds: float) -> Table:
    steps = log["steps"]
    parts = {"whole": steps}
    steady_steps = steps[steps[:, 0] > steps[0, 0] + WARMUP_S]
    parts["first fifth"], *_, parts["last fifth"] = np.array_split(steady_steps, 5)
    rows = [
        (
            name,
            format_percent(min(1, (len(part) - 1) / (np.ptp(part[:, 0]) * FPS))),
            *(1000 * np.percentile(part[:, 1], (50, 95))).tolist(),
            format_percent(np.mean(part[:, 1] <= 3 / FPS)),
            float(part[-1, 2]),
        )
        for name, part in parts.items()
    ]
    columns = (
        "Part",
        "Frames searched, %",
        "Median, ms",
        "95%, ms",
        "Within 3 frames, %",
        "Peak MB",
    )
    title = f"From a frame's arrival to its tracks, over {seconds:g} s (simulated, 640x512, 30 fps)"
    return Table(title, columns, rows, f"The fifths leave out the first {WARMUP_S:g} s.")


def build_alert_table(log: dict, truth, frame_count: int, started_s: float) -> Table:
    """From the first frame that shows half of a person to the writing of their alert."""
    start_s, end_s = log["steps"][0, 0] + WARMUP_S, log["steps"][-1, 0]
    alert_times_s = np.array(
        [time_s for time_s, _, tier in log["alerts"] if tier == "likely"] + [np.inf]
    )
    is_visible = truth.scores > 0
    first_frames = {
        id_: truth.frames[is_visible & (truth.ids == id_)].min()
        for id_ in set(truth.ids[is_visible])
    }
    latencies_s = {
        (loop_index, id_): np.inf
        for loop_index in range(int((end_s - started_s) * FPS / frame_count) + 1)
        for id_, frame in first_frames.items()
        if frame > 1
        and start_s < started_s + (loop_index * frame_count + frame - 1) / FPS < end_s - 3
    }
    for arrival_s, box in log["likely"].values():
        loop_index, index = divmod(int((arrival_s - started_s) * FPS), frame_count)
        truth_frame = truth.select_frame(index + 1)
        distances_px = np.linalg.norm(
            boxes.get_centers(truth_frame.boxes) - boxes.get_centers(np.array(box)), axis=1
        )
        if (
            len(distances_px)
            and distances_px.min() < 30
            and (key := (loop_index, truth_frame.ids[distances_px.argmin()])) in latencies_s
        ):
            entered_s = started_s + (loop_index * frame_count + first_frames[key[1]] - 1) / FPS
            latencies_s[key] = min(
                latencies_s[key], alert_times_s[alert_times_s >= arrival_s][0] - entered_s
            )
    times = np.array(
        [latency_s for latency_s in latencies_s.values() if latency_s < np.inf] or [np.nan]
    )
    row = len(latencies_s), int(np.sum(times < np.inf)), int(np.sum(times <= 1))
    columns = ("People entering", "Alerted", "Within 1 s", "Median, s", "Longest, s")
    return Table("Time to alert (simulated)", columns, [(*row, np.median(times), times.max())])


def build_restart_table(server, url: str, output_directory: Path, restart_count: int) -> Table:
    with ThreadPoolExecutor(1) as pool:
        seconds = UP_S + restart_count * (DOWN_S + UP_S)
        future = pool.submit(
            call_in_subprocess, "benchmarks.live:run_search", url, output_directory, seconds
        )
        while not (output_directory / "started").exists() and not future.done():
            time.sleep(0.05)
        restart_times_s = [time.monotonic()]
        for _ in range(restart_count):
            time.sleep(max(0, restart_times_s[-1] + UP_S - time.monotonic()))
            server.close()
            time.sleep(DOWN_S)
            restart_times_s.append(time.monotonic())
            server.start()
        log = future.result()
    arrivals = np.append(log["steps"][:, 0] - log["steps"][:, 1], np.inf)
    latencies_s = np.array(
        [arrivals[arrivals > time_s][0] - time_s for time_s in restart_times_s[1:]]
    )
    alerted = {id_ for _, id_, _ in log["alerts"]}
    row = (
        restart_count,
        int(np.sum(latencies_s <= 5)),
        latencies_s.max(),
        len(alerted),
        len(alerted - log["people"]),
    )
    columns = ("Restarts", "Back within 5 s", "Longest, s", "Entries alerted", "Of those, lost")
    note = (
        f"The server is killed, and started again {DOWN_S:g} s later; times count from that start."
    )
    return Table("Server restarts", columns, [row], note)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--restarts", dest="restart_count", type=int, default=10)
    for table in measure_stream(**vars(parser.parse_args())):
        print(table.to_markdown(), flush=True)
