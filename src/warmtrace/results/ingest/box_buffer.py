"""Per-frame boxes, with occlusions interpolated and trailing predictions dropped."""

import numpy as np

from warmtrace.core.detections import Box, TrackState
from warmtrace.storage.boxes import DETECTED, FOLLOWED, INTERPOLATED, BoxRow

_MAX_GAP_FRAMES = 600  # a track that is unseen for longer has most likely ended
_PRUNE_INTERVAL_FRAMES = 30


class BoxBuffer:
    """One camera's rows. A coasting box is held back until its track is observed again."""

    def __init__(self) -> None:
        self.pending_rows: list[BoxRow] = []
        self._gaps: dict[int, list[tuple[int, int, Box]]] = {}  # step, frame, box; by track
        self._step = 0  # counts processed frames, as frame numbers can skip in a stream

    def advance_frame(self) -> None:
        self._step += 1
        if self._step % _PRUNE_INTERVAL_FRAMES == 0:
            min_step = self._step - _MAX_GAP_FRAMES
            self._gaps = {track: gap for track, gap in self._gaps.items() if gap[0][0] > min_step}

    def add_box(self, frame: int, track: int, box: Box, state: TrackState) -> None:
        if state == "coasting":
            self._gaps.setdefault(track, []).append((self._step, frame, box))
            return
        if track in self._gaps:
            self._close_gap(track, self._gaps.pop(track), box)
        stored_state = FOLLOWED if state == "followed" else DETECTED
        self.pending_rows.append(BoxRow(frame, track, *box, stored_state))

    def _close_gap(self, track: int, gap: list[tuple[int, int, Box]], observed_box: Box) -> None:
        """Store the predictions, which include camera motion, with their linear drift removed."""
        boxes = np.array([box for _, _, box in gap], float)
        # With steps missing, the track was out of view and its final prediction is unknown.
        if len(gap) > 1 and self._step - gap[0][0] == len(gap):
            predicted_box = 2 * boxes[-1] - boxes[-2]
            fractions = np.arange(1, len(gap) + 1) / (len(gap) + 1)
            boxes += fractions[:, None] * (np.array(observed_box) - predicted_box)
        for (_, frame, _), (x1, y1, x2, y2) in zip(gap, boxes.tolist(), strict=True):
            row = BoxRow(frame, track, x1, y1, max(x1, x2), max(y1, y2), INTERPOLATED)
            self.pending_rows.append(row)
