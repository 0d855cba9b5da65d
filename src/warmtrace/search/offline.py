"""Searching one recording from files, and recording its tracks."""

import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import replace

import cv2

from warmtrace.core.detections import Track
from warmtrace.core.errors import InputError
from warmtrace.core.frame import FramePair
from warmtrace.footage.discovery.result import SkippedFile
from warmtrace.footage.images.source import ImageSource
from warmtrace.footage.prefetch import prefetch_items
from warmtrace.pipeline import Pipeline
from warmtrace.results.ingest.store import SearchStore
from warmtrace.search.job import SearchJob
from warmtrace.search.paired_source import PairedSource, create_paired_source
from warmtrace.storage.keys import make_track_key
from warmtrace.storage.media import delete_run_media
from warmtrace.storage.run_replacement import ContextBox, insert_context_boxes

_RECORDER_QUEUE_SIZE = 3


def search_recording(job: SearchJob, advance: Callable[[int], None] = lambda frames: None) -> None:
    """Damaged footage is recorded as an error. Any other exception ends the run, and is raised."""
    cv2.setNumThreads(job.thread_count)
    start_s = time.perf_counter()
    paired = create_paired_source(job.whole_recording or job.recording, job.rig)
    paired = replace(paired, recording=job.recording)
    pipeline = Pipeline(job.settings, paired.rig, job.detector, job.thread_count, job.device)
    timer = pipeline.timer
    timer.seconds["calibrate"] = time.perf_counter() - start_s
    with SearchStore.open(job.output_directory) as store:
        recorder = store.begin_run(
            job.recording, job.key, job.terrain, job.write_video, job.settings, job.media
        )
        if job.detector is None:
            recorder.coverage.enable_pod(job.settings, job.device)
        context = _ContextFilter(job)
        errors: list[str] = []
        is_complete = False
        results = _process_pairs(paired, pipeline, job.thread_count, errors)
        if job.thread_count > 1 and not any(s.has_stills for s in job.recording.sources.values()):
            results = prefetch_items(results, _RECORDER_QUEUE_SIZE)  # overlaps encoding and commits
        try:
            for pair, tracks in results:
                with timer.measure_stage("record"):
                    recorder.add_frame(context.filter_pair(pair, tracks), tracks)
                advance(1 if pair.frames else 0)
                del pair  # a decoded photo can take 200 MB
            if _record_image_errors(job, store, recorder.run_id):
                errors.clear()
            is_complete = not errors
        except KeyboardInterrupt:
            errors.append(f"{job.recording.name}: interrupted; run the same command to finish it")
            raise
        finally:
            results.close()
            context.write_boxes(store, recorder.run_id)
            timer.seconds["total"] = time.perf_counter() - start_s
            warnings = [*paired.warnings, *pipeline.warnings()]
            recorder.finish_run(is_complete, warnings, errors, dict(timer.seconds), pipeline.rig)


def _process_pairs(
    paired: PairedSource, pipeline: Pipeline, thread_count: int, errors: list[str]
) -> Generator[tuple[FramePair, list[Track]]]:
    """Yield each pair with its tracks, then the final scores. Damage is appended to `errors`."""
    time_s = 0.0
    with closing(paired.read_pairs(thread_count)) as pairs:
        while True:
            try:
                with pipeline.timer.measure_stage("decode"):
                    pair = next(pairs)
            except StopIteration:
                break
            except InputError as error:
                errors.append(str(error))
                break
            tracks, time_s = pipeline.process_pair(pair), pair.time_s
            yield pipeline.last_pair, tracks
            del pair
            pipeline.last_pair = FramePair(time_s)  # releases the frames before the next decode
    yield FramePair(time_s), pipeline.finish()


def _record_image_errors(job: SearchJob, store: SearchStore, run_id: int) -> bool:
    """Record errors by image, so that a bad image does not make the rest count as unsearched.

    Return whether that covers all of the recording's errors.
    """
    sources = {c: s for c, s in job.recording.sources.items() if isinstance(s, ImageSource)}
    if len(sources) < len(job.recording.sources):
        return False
    with store.db.write_transaction():
        for camera, source in sources.items():
            files = [SkippedFile(path, text, is_error=True) for path, text in source.errors.items()]
            store.record_skipped_files(files)
            delete_run_media(store.db, run_id, ((camera, n) for n in source.unread_numbers))
    return True


class _ContextFilter:
    """Keeps earlier runs' photos out of this run, and collects the tracks' boxes in them."""

    def __init__(self, job: SearchJob) -> None:
        self._footage_ids = job.context_frames
        self._boxes: list[ContextBox] = []  # `track` is the pipeline's id
        self._joined_ids: dict[int, int] = {}

    def filter_pair(self, pair: FramePair, tracks: Sequence[Track]) -> FramePair:
        if not self._footage_ids:
            return pair
        self._joined_ids |= {track.id: track.same_as for track in tracks if track.same_as}
        frames = pair.frames
        for camera, frame in pair.frames.items():
            if footage_id := self._footage_ids.get((camera, frame.number)):
                del frames[camera]
                self._boxes += [
                    ContextBox(track.id, footage_id, box)
                    for track in tracks
                    if track.state != "coasting" and (box := track.get_box(camera))
                ]
        return replace(pair, thermal=frames.get("thermal"), visible=frames.get("visible"))

    def write_boxes(self, store: SearchStore, run_id: int) -> None:
        if not self._boxes:
            return
        rows = []
        for row in self._boxes:
            track_id = row.track
            while track_id in self._joined_ids:
                track_id = self._joined_ids[track_id]
            rows.append(row._replace(track=make_track_key(run_id, track_id)))
        with store.db.write_transaction():
            insert_context_boxes(store.db, run_id, rows)
