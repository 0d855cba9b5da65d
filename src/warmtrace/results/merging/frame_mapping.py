"""Mapping one run's frame numbers to those of a later run that searched the same footage."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from warmtrace.core.frame import Camera
from warmtrace.storage.media import RunMedia
from warmtrace.storage.runs import RunRow

type FrameKey = tuple[Camera, int]


class _SearchedMedia(NamedTuple):
    media: RunMedia
    searched_count: int  # how many of its frames the run has searched


class FrameMapping:
    """Runs with no media (from format 1, or a caller's frames) map each frame to itself."""

    def __init__(
        self,
        old_run: RunRow,
        old_media: Sequence[RunMedia],
        new_run: RunRow,
        new_media: Sequence[RunMedia],
    ) -> None:
        self._is_identity = not (old_media and new_media)
        self._first_frames: dict[Camera, list[int]] = {"thermal": [], "visible": []}
        self._targets: dict[FrameKey, FrameKey] = {}
        self.shared_media: list[_SearchedMedia] = []  # of the old run
        self.is_contained = True  # the new run has all of the old run's footage
        self.has_caught_up = True  # it has searched every shared frame that the old run did
        if self._is_identity:
            is_further = old_run.state != "complete" and new_run.frame_count >= old_run.frame_count
            self.has_caught_up = new_run.state == "complete" or is_further
            return

        successors: dict[str, list[_SearchedMedia]] = {}
        for item in _count_searched_frames(new_run, new_media):
            successors.setdefault(item.media.footage.id, []).append(item)
        for item in _count_searched_frames(old_run, old_media):
            camera, first_frame, footage = item.media
            self._first_frames[camera].append(first_frame)
            if not (candidates := successors.get(footage.id)):
                self.is_contained = False
                continue
            # The same footage recurs in a side-by-side video, and as a repeated frame.
            successor = next((c for c in candidates if c.media.camera == camera), candidates[0])
            candidates.remove(successor)
            self._targets[camera, first_frame] = successor.media[:2]
            self.shared_media.append(item)
            self.has_caught_up &= successor.searched_count >= item.searched_count

    def map_frame(self, camera: Camera, frame: int) -> FrameKey | None:
        """Return None if the new run does not have the frame."""
        if self._is_identity:
            return camera, frame
        first_frames = self._first_frames[camera]
        if not (index := bisect_right(first_frames, frame)):
            return None
        first_frame = first_frames[index - 1]
        if (target := self._targets.get((camera, first_frame))) is None:
            return None
        return target[0], target[1] + frame - first_frame


def _count_searched_frames(run: RunRow, media: Sequence[RunMedia]) -> Iterator[_SearchedMedia]:
    """A run searches each camera's media in order, so its frame counts say how far it has got."""
    remaining = Counter(run.metadata.get("frames", {}))
    for item in media:
        count = max(min(remaining[item.camera], item.frame_count), 0)
        remaining[item.camera] -= count
        yield _SearchedMedia(item, item.frame_count if run.state == "complete" else count)
