"""Encoding video in a format that browsers play."""

from fractions import Fraction
from pathlib import Path
from typing import Self

import av
import cv2

from warmtrace.core.types import ImageArray

_TIME_BASE = Fraction(1, 90_000)
_DEFAULT_OPTIONS = {"crf": "21", "preset": "superfast"}
_FAST_OPTIONS = {"crf": "23", "preset": "ultrafast"}


class VideoWriter:
    """Writes H.264 in MP4. The first image sets the size, and later ones are resized to it."""

    def __init__(
        self, path: str | Path, fps: float, fast_preset: bool = False, comment: str = ""
    ) -> None:
        """`fast_preset` halves the encoding time, for a larger file of lower quality."""
        self._container = av.open(
            str(Path(path).absolute()), "w", format="mp4", options={"movflags": "+faststart"}
        )
        if comment:
            self._container.metadata["comment"] = comment
        self._stream = self._container.add_stream(
            "libx264",
            rate=Fraction(fps).limit_denominator(1001),
            options=_FAST_OPTIONS if fast_preset else _DEFAULT_OPTIONS,
        )
        self._encoder = self._stream.codec_context
        self._encoder.pix_fmt = "yuv420p"
        self._encoder.time_base = self._stream.time_base = _TIME_BASE
        self._encoder.thread_count = 1
        self._size: tuple[int, int] | None = None
        self._pts = -1

    def write_frame(self, image: ImageArray, time_s: float) -> None:
        """`image` is grayscale or BGR."""
        height, width = image.shape[:2]
        if self._size is None:
            self._size = width, height
            self._encoder.width, self._encoder.height = width + width % 2, height + height % 2
        if (width, height) != self._size:
            image = cv2.resize(image, self._size, interpolation=cv2.INTER_AREA)
        width, height = self._size
        if width % 2 or height % 2:  # 4:2:0 needs even dimensions; padding preserves coordinates
            image = cv2.copyMakeBorder(image, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        frame = av.VideoFrame.from_ndarray(image, "gray" if image.ndim == 2 else "bgr24")
        frame = frame.reformat(
            format="yuv420p", src_color_range="JPEG", dst_color_range="MPEG", threads=1
        )
        self._pts = max(self._pts + 1, round(time_s / _TIME_BASE))
        frame.pts, frame.time_base = self._pts, _TIME_BASE
        self._container.mux(self._stream.encode(frame))

    def close(self) -> None:
        with self._container:
            if self._size is not None:
                self._size = None
                self._container.mux(self._stream.encode(None))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
