"""Timestamped images."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import cv2

from warmtrace.core.pose import Pose
from warmtrace.core.rig import Rig
from warmtrace.core.types import Array, ImageArray

Camera = Literal["thermal", "visible"]


@dataclass(frozen=True, eq=False)
class Frame:
    """One image from one camera. Its arrays must not be modified."""

    time_s: float  # from the start of its own media
    number: int  # counted from 1 in its own media
    grey: ImageArray  # for thermal, the palette is inverted and 16 bits reduced to 8
    # Most video frames are never needed in color, and converting costs as much as decoding.
    color_factory: Callable[[], ImageArray] | None = None
    pose: Pose | None = None
    file_name: str = ""
    is_still: bool = False  # a photo: the next may show other ground, so each is searched whole
    raw: Array | None = None  # the thermal image before its conversion to 8 bits
    temperatures_c: Array | None = None  # if calibrated: the view of `grey`, at any resolution

    @classmethod
    def from_bgr(
        cls, time_s: float, number: int, bgr: ImageArray, pose: Pose | None = None
    ) -> Self:
        return cls(time_s, number, cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY), lambda: bgr, pose)

    @cached_property
    def color(self) -> ImageArray:
        """The image in BGR order."""
        if self.color_factory is None:
            return cv2.cvtColor(self.grey, cv2.COLOR_GRAY2BGR)
        return self.color_factory()

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        return self.grey.shape[1], self.grey.shape[0]


@dataclass(frozen=True, eq=False)
class FramePair:
    """The cameras' frames for one instant.

    Every frame is in exactly one pair, so either frame may be absent at any time.
    """

    time_s: float  # on the thermal media's clock, where there is one; never decreases
    thermal: Frame | None = None
    visible: Frame | None = None
    rig: Rig | None = None

    @property
    def frames(self) -> dict[Camera, Frame]:
        """The frames that are present, thermal first."""
        frames: dict[Camera, Frame | None] = {"thermal": self.thermal, "visible": self.visible}
        return {camera: frame for camera, frame in frames.items() if frame is not None}
