"""Draws tracks on frames, with the cameras side by side."""

from collections.abc import Iterable, Mapping, Sequence

import cv2
import numpy as np

from warmtrace.core.detections import Track
from warmtrace.core.frame import Camera, Frame, FramePair
from warmtrace.core.types import ImageArray
from warmtrace.results.formatting import format_media_time
from warmtrace.storage.jpeg import downscale_image

_TIER_COLORS_BGR = {"likely": (0, 140, 255), "possible": (255, 220, 80)}
_DEFAULT_SIZES = {"thermal": (640, 512), "visible": (1280, 720)}
_MIN_HEIGHT_PX, _MAX_HEIGHT_PX, _MAX_WIDTH_PX = 360, 720, 1920
_BOX_MARGIN_PX = 3  # so that the outline does not cover a person a few pixels wide
_LABEL_OFFSET_PX = 8
_CAPTION_ORIGIN = 6, 20
_FONT_SCALE = 0.55


class Annotator:
    """All output images have one size. A camera that is absent from a pair keeps its last image."""

    def __init__(self, cameras: Iterable[Camera]) -> None:
        self._cameras = list(cameras)
        self._panels: dict[Camera, ImageArray] = {}

    def draw_tracks(
        self, pair: FramePair, tracks: Sequence[Track], labels: Mapping[int, str] | None = None
    ) -> ImageArray:
        """`labels` maps track ids to text. By default, likely tracks show their track id."""
        if labels is None:
            labels = {track.id: f"t{track.id}" for track in tracks if track.tier == "likely"}
        if not self._panels:
            self._panels = _create_panels(self._cameras, pair.frames)
        for camera, frame in pair.frames.items():
            panel = self._panels[camera]
            _draw_panel(panel, camera, frame, tracks, labels)
            caption = f"{camera} {format_media_time(pair.time_s)}"
            _draw_text(panel, caption, _CAPTION_ORIGIN, (255, 255, 255))
        return np.hstack(list(self._panels.values()))


def _create_panels(
    cameras: Sequence[Camera], frames: Mapping[Camera, Frame]
) -> dict[Camera, ImageArray]:
    """The sides are even, as H.264 requires."""
    sizes = {c: frames[c].size if c in frames else _DEFAULT_SIZES[c] for c in cameras}
    max_frame_height = max(frame_height for _, frame_height in sizes.values())
    height = min(max(_MIN_HEIGHT_PX, max_frame_height), _MAX_HEIGHT_PX) // 2 * 2
    panels = {}
    for camera, (frame_width, frame_height) in sizes.items():
        width = min(max(round(frame_width * height / frame_height / 2) * 2, 2), _MAX_WIDTH_PX)
        panels[camera] = np.zeros((height, width, 3), np.uint8)
    return panels


def _draw_panel(
    panel: ImageArray,
    camera: Camera,
    frame: Frame,
    tracks: Sequence[Track],
    labels: Mapping[int, str],
) -> None:
    scale = min(panel.shape[1] / frame.size[0], panel.shape[0] / frame.size[1])
    width, height = (max(1, round(side * scale)) for side in frame.size)
    panel[:] = 0
    downscaled = downscale_image(frame.color, max(width, height))
    panel[:height, :width] = cv2.resize(downscaled, (width, height))
    for track in sorted(tracks, key=lambda track: track.score):
        if track.withdrawn or (box := track.get_box(camera)) is None:
            continue
        left, top = (round(value * scale) - _BOX_MARGIN_PX for value in box[:2])
        right, bottom = (round(value * scale) + _BOX_MARGIN_PX for value in box[2:])
        thickness = 2 if track.tier == "likely" and track.state != "coasting" else 1
        color = _TIER_COLORS_BGR[track.tier]
        cv2.rectangle(panel, (left, top), (right, bottom), color, thickness)
        if track.id in labels:
            initials = "+".join(name[0].upper() for name in track.seen_by)
            origin = left, top + _BOX_MARGIN_PX - _LABEL_OFFSET_PX
            _draw_text(panel, f"{labels[track.id]} {initials}", origin, color)


def _draw_text(
    panel: ImageArray, text: str, origin: tuple[int, int], color: tuple[int, int, int]
) -> None:
    """Draw `text` with a black shadow."""
    for layer_color, offset in ((0, 0, 0), 1), (color, 0):
        position = origin[0] + offset, origin[1] + offset
        font = cv2.FONT_HERSHEY_SIMPLEX, _FONT_SCALE
        cv2.putText(panel, text, position, *font, layer_color, 1, cv2.LINE_AA)
