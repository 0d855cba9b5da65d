"""The cost of reading frames, against the bare decoder, for video and large photos."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from pathlib import Path

import av
import cv2
import numpy as np

from benchmarks.harness import Cell, Table, get_cache_directory, get_data_directory, measure_cost
from warmtrace.core.frame import Camera
from warmtrace.footage.discovery.recordings import open_source
from warmtrace.footage.source import Source

_TILE_SIZE = 800, 500
_PHOTO_TILES = {12: (5, 6), 48: (10, 12)}  # columns and rows, by megapixels
_PAN_PX = 8
_REPEAT_COUNT = 3


def run(quick: bool) -> Iterator[Table]:
    cv2.setNumThreads(1)
    clips = get_data_directory() / "clips"
    cases: list[tuple[str, Camera, Path]] = [
        ("640x512 H.264 (`wisard-erie`)", "thermal", clips / "wisard-erie" / "thermal.mp4"),
        ("1080p H.264 (`vtuav-traffic`)", "visible", clips / "vtuav-traffic" / "visible.mp4"),
        ("12-megapixel JPEG", "visible", make_photo(12)),
    ]
    if not quick:
        cases.append(("48-megapixel JPEG", "visible", make_photo(48)))
        for bit_depth in (8, 10):
            cases.append((f"4K H.265, {bit_depth} bits", "visible", make_4k_video(bit_depth)))
    rows: list[list[Cell]] = []
    for name, camera, path in cases:
        bare_ms = _measure_frame_ms(partial(_decode_directly, path))
        source = open_source(path, camera)
        gray_ms, color_ms = (
            _measure_frame_ms(partial(_read_source, source, in_color)) for in_color in (False, True)
        )
        rows.append([name, bare_ms, gray_ms, gray_ms / bare_ms, color_ms])
    columns = ["Input", "Decoder alone, ms", "Gray frame, ms", "Ratio", "With color, ms"]
    note = (
        "Best CPU time per frame on one thread. The decoder is PyAV, or `cv2.imread`. The photos "
        "and the 4K video are mosaics of `visdrone/val`."
    )
    yield Table("Reading frames", columns, rows, note)


def make_photo(megapixels: int) -> Path:
    def write_photo(directory: Path) -> None:
        cv2.imwrite(str(directory / "photo.jpg"), _make_mosaic(*_PHOTO_TILES[megapixels]))

    return get_cache_directory(f"mosaic-{megapixels}mp", write_photo) / "photo.jpg"


def make_4k_video(bit_depth: int, frame_count: int = 10) -> Path:
    def write_video(directory: Path) -> None:
        mosaic = _make_mosaic(5, 5)
        options = {"preset": "ultrafast", "crf": "24", "x265-params": "log-level=none:bframes=0"}
        with av.open(str(directory / "video.mp4"), "w") as container:
            stream = container.add_stream("libx265", rate=30, options=options)
            encoder = stream.codec_context
            encoder.width, encoder.height = 3840, 2160
            encoder.pix_fmt = "yuv420p" if bit_depth == 8 else "yuv420p10le"
            for top in range(0, _PAN_PX * frame_count, _PAN_PX):
                image = np.ascontiguousarray(mosaic[top : top + 2160, :3840])
                container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
            container.mux(stream.encode(None))

    return get_cache_directory(f"mosaic-4k-{bit_depth}", write_video) / "video.mp4"


def _make_mosaic(column_count: int, row_count: int) -> np.ndarray:
    paths = cycle(sorted((get_data_directory() / "visible" / "visdrone" / "val").iterdir()))
    width, height = _TILE_SIZE
    rows = [
        np.hstack([cv2.imread(str(next(paths)))[:height, :width] for _ in range(column_count)])
        for _ in range(row_count)
    ]
    return np.vstack(rows)


def _measure_frame_ms(read_frames: Callable[[], int]) -> float:
    return min(measure_cost(read_frames).cpu_ms for _ in range(_REPEAT_COUNT))


def _decode_directly(path: Path) -> int:
    if path.suffix == ".jpg":
        return int(cv2.imread(str(path)) is not None)
    with av.open(str(path)) as container:
        container.streams.video[0].codec_context.thread_count = 1
        return sum(1 for _ in container.decode(video=0))


def _read_source(source: Source, in_color: bool) -> int:
    frames = source.read_frames()
    return sum((frame.color if in_color else frame.grey) is not None for frame in frames)
