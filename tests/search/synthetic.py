"""Small cards whose people are white rectangles, with a detector that finds them quickly."""

import cv2
import numpy as np
from footage.synthetic import make_texture

import warmtrace

_SIZE = (192, 128)
_PERSON_SIZE = (8, 16)


def render_views(seed, offsets_px, people):
    """Return views of one strip of ground. `people` are x, y in the strip."""
    ground = make_texture((_SIZE[0] + max(offsets_px), _SIZE[1]), seed) // 2
    ground += np.random.default_rng(seed).integers(0, 40, ground.shape, np.uint8)
    for x, y in people:
        ground[y : y + _PERSON_SIZE[1], x : x + _PERSON_SIZE[0]] = 255
    return [ground[:, offset : offset + _SIZE[0]].copy() for offset in offsets_px]


def detect_rectangles(image):
    gray = image if image.ndim == 2 else image[..., 0]
    stats = cv2.connectedComponentsWithStats((gray > 220).astype(np.uint8))[2][1:]
    stats = stats[stats[:, cv2.CC_STAT_AREA] > 60]
    return np.c_[stats[:, :2], stats[:, :2] + stats[:, 2:4]], np.full(len(stats), 0.95)


def run_search(*cards, **arguments):
    arguments = {"detector": detect_rectangles, "threads": 1} | arguments
    return warmtrace.track(list(cards), **arguments)


class RecordingProgress(warmtrace.Progress):
    """Counts frames and collects notes. Raises KeyboardInterrupt after `interrupt_after` frames."""

    def __init__(self, interrupt_after=None):
        self.frame_count, self.notes, self._interrupt_after = 0, [], interrupt_after

    def advance(self, frames):
        self.frame_count += frames
        if self.frame_count == self._interrupt_after:
            raise KeyboardInterrupt

    def note(self, text):
        self.notes.append(text)
