"""Opening videos as groups, and attaching telemetry to them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from warmtrace.core.frame import Camera
from warmtrace.core.settings import Settings
from warmtrace.footage.discovery.result import DiscoveryResult
from warmtrace.footage.discovery.side_by_side import detect_side_by_side
from warmtrace.footage.discovery.video_groups import VideoGroup
from warmtrace.footage.thermal.palette import is_thermal_image
from warmtrace.footage.video.conversion import convert_region_to_pixels
from warmtrace.footage.video.decoder import VideoFile
from warmtrace.footage.video.source import VideoPart
from warmtrace.telemetry.channel import Channel
from warmtrace.telemetry.missing_fields import score_missing_fields
from warmtrace.telemetry.read import find_subtitle_sidecar, read_video_telemetry

_SAMPLE_POSITIONS = (0.2, 0.7)  # as fractions of the duration
_MAX_THERMAL_WIDTH_PX = 1920


class VideoLoader:
    """Unreadable telemetry is recorded as an error, and its video is still searched."""

    def __init__(self, result: DiscoveryResult, settings: Settings) -> None:
        self._result, self._settings = result, settings

    def open_video(
        self, path: Path, camera: Camera | None, other_videos: Sequence[Path] = ()
    ) -> list[VideoGroup]:
        """Return one group, or two for a side-by-side video. If `camera` is None, infer it."""
        video = VideoFile.open(path, other_videos)
        if regions := detect_side_by_side(video, self._settings.footage.layout):
            groups = [VideoGroup(name, [VideoPart(video)], half) for name, half in regions.items()]
        else:
            groups = [VideoGroup(camera or _classify_video(video), [VideoPart(video)])]
        sidecar = find_subtitle_sidecar(path)
        for group in groups:
            with self._result.catch_errors(sidecar or path):
                group.parts = self._load_telemetry(group, [None])
        self._result.used_paths.update(filter(None, [sidecar]))
        return groups

    def attach_telemetry(self, group: VideoGroup, path: Path) -> None:
        with self._result.catch_errors(path):
            group.parts = self._load_telemetry(group, [path] * len(group.parts))
            self._result.used_paths.add(path)

    def match_flight_logs(self, group: VideoGroup, logs: Sequence[Path]) -> None:
        """Attach each of the card's `logs` that supplies fields missing from the telemetry."""
        for log in logs:
            if not (missing_score := score_missing_fields(group.get_first_pose())):
                return
            with self._result.catch_errors(log):
                parts = self._load_telemetry(group, [log] * len(group.parts))
                # The user did not name this log, so the clocks must confirm the match.
                if any(part.telemetry and part.telemetry.is_alignment_uncertain for part in parts):
                    group.log_warnings.append(
                        f"{log} could not be matched to this video with certainty: "
                        "if it is this flight's log, give it with --telemetry"
                    )
                elif (
                    score_missing_fields(replace(group, parts=parts).get_first_pose())
                    < missing_score
                ):
                    group.parts = parts
                    self._result.used_paths.add(log)

    def share_subtitles(self, first: VideoGroup, second: VideoGroup) -> None:
        """Give a camera with no telemetry the subtitles of the camera that it is paired with."""
        for group, other in ((first, second), (second, first)):
            sidecars = [find_subtitle_sidecar(part.file.path) for part in other.parts]
            is_needed = group.get_first_pose() is None and other.get_first_pose() is not None
            if is_needed and all(sidecars) and len(sidecars) == len(group.parts):
                with self._result.catch_errors(sidecars[0] or other.path):
                    group.parts = self._load_telemetry(group, sidecars, spans_parts=False)

    def _load_telemetry(
        self, group: VideoGroup, paths: Sequence[Path | None], spans_parts: bool = True
    ) -> list[VideoPart]:
        """Return the parts with telemetry from `paths`; None stands for a part's own telemetry.

        With `spans_parts`, the telemetry's time runs on from one part to the next.
        """
        parts, start_s = [], 0.0
        for part, path in zip(group.parts, paths, strict=True):
            region = group.region or (0, 0, 1, 1)
            left, top, right, bottom = convert_region_to_pixels(region, *part.file.size)
            size = right - left, bottom - top
            telemetry = read_video_telemetry(
                part.file.path, path, group.camera, size, self._settings.flight, start_s
            )
            if telemetry and group.region and not (path or group.name.is_screen_recording):
                telemetry.lens = Channel()  # it may describe either half
            parts.append(replace(part, telemetry=telemetry))
            start_s += (part.file.duration_s or 0) if spans_parts else 0
        return parts


def _classify_video(video: VideoFile) -> Camera:
    if video.size[0] > _MAX_THERMAL_WIDTH_PX:
        return "visible"
    images = (video.read_key_frame(position) for position in _SAMPLE_POSITIONS)
    is_thermal = any(image is not None and is_thermal_image(image) for image in images)
    return "thermal" if is_thermal else "visible"
