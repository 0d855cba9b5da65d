"""Writing one run's tracks to the database as frames are processed."""

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from warmtrace.core.detections import LIKELY_SCORE, LISTED_SCORE, Track
from warmtrace.core.frame import Camera, FramePair
from warmtrace.core.rig import Rig
from warmtrace.footage.source import Source
from warmtrace.registration.rig_file import rig_to_json
from warmtrace.results.formatting import sanitize_text
from warmtrace.results.ingest.annotated_video import AnnotatedVideoWriter
from warmtrace.results.ingest.box_buffer import BoxBuffer
from warmtrace.results.ingest.coverage_recorder import CoverageRecorder
from warmtrace.results.ingest.frame_selection import CandidateFrame, FrameSelector
from warmtrace.results.ingest.geolocation import Geolocator
from warmtrace.results.ingest.track_buffer import Observation, TrackBuffer
from warmtrace.results.ingest.track_joins import join_tracks
from warmtrace.results.thresholds import LOW_SCORE
from warmtrace.storage.boxes import insert_boxes
from warmtrace.storage.database import Database
from warmtrace.storage.images import insert_images, write_crops, write_loops
from warmtrace.storage.keys import make_track_key
from warmtrace.storage.meta import read_settings
from warmtrace.storage.positions import FixRow, insert_fixes
from warmtrace.storage.runs import RunMetadata, RunState, update_run
from warmtrace.storage.tracks import write_tracks

# All in footage time.
_FLUSH_INTERVAL_S = 1.0
_FIX_INTERVAL_S = 1.0
_MIN_FINAL_FIX_INTERVAL_S = 0.25
_BUFFER_TIMEOUT_S = 3.0  # a track that is not reported for this long is released from memory


class Recorder:
    """Created by `SearchStore.begin_run`. It has its own connection, so any thread may use it.

    A killed process loses at most the last second of footage, and no likely person of a stream.
    """

    def __init__(
        self,
        directory: Path,
        run_id: int,
        name: str,
        sources: dict[Camera, Source],
        metadata: RunMetadata,
        write_video: bool,
    ) -> None:
        self.name = name
        self.run_id = run_id
        self._metadata = metadata
        self._geolocator = Geolocator(metadata["terrain"])
        self.coverage = CoverageRecorder(self._geolocator, list(sources))
        video_path = directory / "videos" / f"{name}.mp4"
        self._video = AnnotatedVideoWriter(video_path, sources) if write_video else None
        self._db = Database(directory)
        self._db.set_streaming_mode(True)
        # Only the default method's scores are calibrated probabilities.
        self._min_listed_score = (
            LISTED_SCORE if read_settings(self._db)["method"] == "fused" else 0.0
        )
        self._selector = FrameSelector(run_id, self._geolocator, self._min_listed_score)
        self._box_buffers: dict[Camera, BoxBuffer] = {
            "thermal": BoxBuffer(),
            "visible": BoxBuffer(),
        }
        self._track_buffers: dict[int, TrackBuffer] = {}  # by track id
        self._max_track_id = 0
        self._joined_ids: dict[int, int] = {}  # the id that each joined track continues under
        self._pending_fixes: list[FixRow] = []
        self._frame_counts: Counter[Camera] = Counter()
        self._pair_count = 0
        self._time_s = 0.0
        self._last_flush_s = -math.inf

    def add_frame(self, pair: FramePair, tracks: Sequence[Track]) -> None:
        """Record the pipeline's output for `pair`. A pair without frames only updates `tracks`."""
        time_s = self._time_s = float(pair.time_s)
        tracks = list(tracks)
        is_urgent = False
        for track in tracks:
            buffer = self._track_buffers.get(track.id)
            if track.score >= LIKELY_SCORE and self._metadata["live"]:
                is_urgent |= buffer is None or buffer.track.score < LIKELY_SCORE
            buffer = buffer or self._create_buffer(track)
            buffer.track, buffer.last_report_s = track, time_s
        for camera, frame in pair.frames.items():
            self._add_candidate(CandidateFrame(camera, frame, time_s, tracks))
            is_urgent |= frame.is_still
        if pair.frames:
            self._pair_count += 1
            if self._video is not None:
                self._video.write_frame(pair, tracks)
        is_due = time_s - self._last_flush_s >= _FLUSH_INTERVAL_S
        if is_urgent or is_due or self._selector.is_over_memory_limit():
            self.flush()

    def flush(self) -> None:
        """Commit everything added so far. `add_frame` calls this periodically."""
        self._commit_pending(self._time_s - _BUFFER_TIMEOUT_S, "begun")

    def finish_run(
        self,
        complete: bool,
        warnings: Sequence[str] = (),
        errors: Sequence[str] = (),
        seconds: dict[str, float] | None = None,
        rig: Rig | None = None,
    ) -> None:
        """Commit and close. Unless `complete`, the next search processes the recording again."""
        unique_warnings = dict.fromkeys([*self._metadata["warnings"], *warnings])
        self._metadata |= {
            "warnings": [sanitize_text(text) for text in unique_warnings],
            "errors": [sanitize_text(text) for text in errors],
            "seconds": dict(seconds or {}),
            "rig": rig_to_json(rig) if rig else None,
        }
        with self._db:
            try:
                self._metadata["warnings"] += map(sanitize_text, self.coverage.finish_run())
                self._db.set_streaming_mode(False)
                self._commit_pending(math.inf, "complete" if complete else "stopped")
            finally:
                if self._video is not None:
                    self._video.close()

    def _create_buffer(self, track: Track) -> TrackBuffer:
        buffer = TrackBuffer(make_track_key(self.run_id, track.id), track)
        self._track_buffers[track.id] = buffer
        if track.id <= self._max_track_id:
            buffer.restore_state(self._db)
        self._max_track_id = max(self._max_track_id, track.id)
        return buffer

    def _add_candidate(self, candidate: CandidateFrame) -> None:
        camera, frame, time_s = candidate.camera, candidate.frame, candidate.time_s
        self._frame_counts[camera] += 1
        box_buffer = self._box_buffers[camera]
        box_buffer.advance_frame()
        for track in candidate.tracks:
            if (box := track.get_box(camera)) is None:
                continue
            if type(box[0]) is not float:  # SQLite would store numpy's float32 as a blob
                box = float(box[0]), float(box[1]), float(box[2]), float(box[3])
            buffer = self._track_buffers[track.id]
            buffer.first_frames.setdefault(camera, frame.number)
            box_buffer.add_box(frame.number, buffer.key, box, track.state)
            if track.state == "coasting":
                continue
            buffer.extend_spans(time_s, frame.pose)
            if track.score >= LOW_SCORE:
                buffer.record_observation(time_s, camera, frame, box)
                if time_s - buffer.last_fix_s >= _FIX_INTERVAL_S and frame.pose is not None:
                    self._add_fix(buffer, Observation(time_s, frame.pose, frame.size, box))
            saved_quality = buffer.saved_quality[camera]
            has_view = saved_quality or self._selector.has_view(track.id, camera)
            if track.state == "detected" or not has_view:
                self._selector.offer_view(candidate, track, box, saved_quality)
        if self.coverage.record_frame(camera, frame, time_s):
            self._selector.add_overview(candidate)

    def _add_fix(self, buffer: TrackBuffer, observation: Observation) -> None:
        buffer.last_fix_s = max(buffer.last_fix_s, observation.time_s)
        fix = self._geolocator.locate_box(observation.pose, observation.image_size, observation.box)
        self._pending_fixes.append(FixRow(buffer.key, observation.time_s, fix))

    def _add_view_fixes(self) -> None:
        """Add a fix at the time of each selected view, which ground patch matching needs."""
        located = set()
        for (track_id, camera), view in self._selector.views.items():
            buffer = self._track_buffers[track_id]
            frame, time_s = view.candidate.frame, view.candidate.time_s
            buffer.saved_quality[camera] = view.quality
            if frame.pose is not None and (track_id, time_s) not in located:
                located.add((track_id, time_s))
                self._add_fix(buffer, Observation(time_s, frame.pose, frame.size, view.box))

    def _add_final_fix(self, buffer: TrackBuffer) -> None:
        last = buffer.last_observation
        if last and last.pose and last.time_s - buffer.last_fix_s > _MIN_FINAL_FIX_INTERVAL_S:
            self._add_fix(buffer, last)

    def _commit_pending(self, release_before_s: float, state: RunState) -> None:
        """Commit, and release the tracks that were last reported before `release_before_s`."""
        buffers = self._track_buffers
        ended_ids = {
            track_id
            for track_id, buffer in buffers.items()
            if buffer.last_report_s < release_before_s or buffer.track.same_as is not None
        }
        changed_buffers = [
            buffer
            for track_id, buffer in buffers.items()
            if buffer.spans
            and (buffer.last_report_s >= self._last_flush_s or track_id in ended_ids)
        ]
        self._add_view_fixes()
        loops = {}
        for buffer in changed_buffers:
            if has_ended := buffer.track.id in ended_ids:
                self._add_final_fix(buffer)
            if loop := buffer.take_loop(has_ended):
                loops[buffer.key] = loop
        images, crops = self._selector.encode_rows()
        self._metadata |= {"frames": self._frame_counts, "searched_to_s": self._time_s}

        db = self._db
        with db.write_transaction():
            write_tracks(db, [buffer.to_row(self._min_listed_score) for buffer in changed_buffers])
            for camera, box_buffer in self._box_buffers.items():
                insert_boxes(db, self.run_id, camera, box_buffer.pending_rows)
            insert_images(db, images)
            write_crops(db, crops)
            write_loops(db, loops)
            insert_fixes(db, self._pending_fixes)
            self.coverage.write_pending(db, self.run_id)
            self._join_tracks(changed_buffers)
            update_run(db, self.run_id, state, self._pair_count, self._metadata)

        # Cleared only after the commit, so that `finish_run` can repeat an interrupted one.
        self._selector.clear()
        self.coverage.clear_pending()
        self._pending_fixes, self._last_flush_s = [], self._time_s
        for box_buffer in self._box_buffers.values():
            box_buffer.pending_rows = []
        for track_id in ended_ids:
            del buffers[track_id]

    def _join_tracks(self, buffers: Sequence[TrackBuffer]) -> None:
        """Join each of `buffers` that was reported with `same_as` to that track."""
        sources = [buffer for buffer in buffers if buffer.track.same_as is not None]
        for source in sorted(sources, key=lambda buffer: buffer.last_report_s):
            target_id = source.track.same_as
            while target_id in self._joined_ids:
                target_id = self._joined_ids[target_id]
            if target_id is None or target_id == source.track.id:
                continue
            target_key = make_track_key(self.run_id, target_id)
            join_tracks(self._db, source.key, target_key, source.first_frames)
            self._joined_ids[source.track.id] = target_id
            if target := self._track_buffers.get(target_id):
                target.restore_state(self._db)
