"""Reading telemetry in any format, and selecting the telemetry for a video."""

import re
from dataclasses import replace
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from warmtrace.core.errors import InputError
from warmtrace.core.pose import Lens
from warmtrace.core.settings.flight import FlightSettings
from warmtrace.telemetry.channel import Channel
from warmtrace.telemetry.formats.klv import UNIVERSAL_KEY
from warmtrace.telemetry.series import Telemetry

if TYPE_CHECKING:
    from warmtrace.core.frame import Camera

# Each module has a function `read_<module>`, and is imported on demand.
_READERS = {
    ".srt": "srt",
    ".klv": "klv",
    ".csv": "csv_log",
    ".tsv": "csv_log",
    ".tlog": "tlog",
    ".bin": "dataflash",
    ".ulg": "ulog",
}
TELEMETRY_SUFFIXES = frozenset(_READERS)

_THERMAL_NAME = re.compile(r"_t(_|$)|thermal|^irx_", re.IGNORECASE)
_VISIBLE_NAME = re.compile(r"_[wvz](_|$)|visible|^max_", re.IGNORECASE)
_SCREEN_NAME = re.compile(r"_s(_|$)", re.IGNORECASE)
_MAX_WIDE_FOCAL_DIAGONALS = Lens.from_35mm(32).focal_diagonals  # thermal lenses are longer


def read_telemetry(path: str | Path) -> Telemetry:
    """Read a file. Subtitle times count from the video's start, and a log's from its own."""
    path = Path(path)
    try:
        stat = path.stat()
        telemetry = _read_cached(path, (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error
    except ModuleNotFoundError as error:
        raise InputError(f"{path}: reading it needs {error.name}: pip install '.[logs]'") from error
    if telemetry is None:
        raise InputError(f"{path}: this video has no subtitle or KLV track")
    return replace(telemetry, warnings=list(telemetry.warnings))


@lru_cache(maxsize=2)  # one log serves every video on a card, for both cameras
def _read_cached(path: Path, _version: tuple[int, ...]) -> Telemetry | None:
    with path.open("rb") as file:
        prefix = file.read(len(UNIVERSAL_KEY))
    if not prefix:
        raise InputError(f"{path}: the file is empty")
    module = "klv" if prefix == UNIVERSAL_KEY else _READERS.get(path.suffix.lower(), "embedded")
    return getattr(import_module(f"warmtrace.telemetry.formats.{module}"), f"read_{module}")(path)


def read_video_telemetry(
    video: Path,
    telemetry: Path | None,
    camera: Camera,
    size: tuple[int, int],
    flight: FlightSettings,
    start_s: float = 0.0,
) -> Telemetry | None:
    """Return one camera's poses in its video's time base, from `telemetry` or the video's own.

    `start_s` is the offset of this file in a recording that was split.
    """
    if telemetry is None or _is_sidecar(telemetry, video):
        poses = read_telemetry(telemetry) if telemetry else _read_own_telemetry(video)
        if poses is None:
            return None
        start_s, own = 0.0, poses
    else:
        poses, own = read_telemetry(telemetry), None
        try:
            own = _read_own_telemetry(video)
        except InputError as error:
            poses.warnings.append(str(error))
        if not _is_lens_of_camera(poses, telemetry, camera):
            poses.lens = Channel()

    if own and _SCREEN_NAME.search(video.stem) and not _is_lens_of_camera(own, video, camera):
        own.lens = Channel()  # a controller's screen shows both cameras

    poses.offset_s = start_s + (flight.clock_offset_s or 0.0)
    if poses.is_log and flight.clock_offset_s is None:
        from warmtrace.telemetry.time_alignment import align_log_to_video

        poses = align_log_to_video(poses, video, None if own is poses else own)

    if own and own is not poses and own.lens.times_s:
        poses.lens = replace(own.lens, times_s=[t + poses.offset_s for t in own.lens.times_s])
        poses.has_35mm_lens = own.has_35mm_lens
    if size[0] == 2 * size[1] and poses.has_35mm_lens and poses.camera.times_s:
        poses.camera = Channel()  # the Avata 360 writes gimbal angles for equirectangular video
        poses.warnings.append(f"{video.name}: taken for a 360° video, which gives no positions")
    poses.camera_context = camera, size, flight
    return poses


def _is_sidecar(telemetry: Path, video: Path) -> bool:
    return telemetry.stem.lower() == video.stem.lower()


def find_subtitle_sidecar(video: Path) -> Path | None:
    candidates = sorted(video.parent.glob("*.[sS][rR][tT]"))
    return next((path for path in candidates if _is_sidecar(path, video)), None)


def _read_own_telemetry(video: Path) -> Telemetry | None:
    if subtitles := find_subtitle_sidecar(video):
        return read_telemetry(subtitles)
    from warmtrace.telemetry.formats.embedded import read_embedded

    try:
        return read_embedded(video)
    except InputError as error:  # an unrelated subtitle track must not stop the search
        return Telemetry(warnings=[str(error)])


def _is_lens_of_camera(poses: Telemetry, source: Path, camera: Camera) -> bool:
    """A file that is shared by both cameras describes only one camera's lens."""
    if _THERMAL_NAME.search(source.stem):
        return camera == "thermal"
    if _VISIBLE_NAME.search(source.stem):
        return camera == "visible"
    widest = min((sample[0] for sample in poses.lens.samples), default=0.0)
    return (widest > _MAX_WIDE_FOCAL_DIAGONALS) == (camera == "thermal")
