"""Deciding which of the discovered footage needs to be searched."""

import uuid
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from pathlib import Path, PureWindowsPath

from warmtrace.core.frame import Camera
from warmtrace.core.settings import Settings
from warmtrace.footage.discovery.result import DiscoveryResult
from warmtrace.footage.images.source import ImageSource
from warmtrace.footage.source import Recording
from warmtrace.results.ingest.search_settings import inherit_settings, list_changed_sections
from warmtrace.results.ingest.store import SearchStore, compute_terrain_fingerprint
from warmtrace.results.merging.clustering import cluster_tracks
from warmtrace.search.identification import (
    IdentifiedRecording,
    identify_recording,
    list_file_sources,
)
from warmtrace.search.job import SearchJob
from warmtrace.search.media_index import KnownRun, MediaIndex
from warmtrace.search.photo_selection import select_photos
from warmtrace.storage.media import RunMedia
from warmtrace.storage.skipped_files import list_skipped_files
from warmtrace.telemetry.missing_fields import ONLY_ALTITUDE, score_missing_fields

_DUPLICATE_REASON = "a copy of footage that is searched under another name"
_PARTIAL_COPY_REASON = "an incomplete copy of footage that is searched from a longer one"


@dataclass
class SearchPlan:
    jobs: list[SearchJob] = field(default_factory=list)
    searched_names: list[str] = field(default_factory=list)  # of the recordings with nothing new
    notes: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)  # of truncated videos that are not redone


class SearchPlanner:
    """Plans the jobs of one search. The caller must hold the writer lock.

    `template` has the settings and terrain that the user gave. `discover` repeats discovery with
    other settings, for footage that keeps those of its earlier run.
    """

    def __init__(
        self,
        store: SearchStore,
        inputs: DiscoveryResult,
        template: SearchJob,
        discover: Callable[[Settings], DiscoveryResult],
    ) -> None:
        self._store, self._inputs = store, inputs
        self._template, self._discover = template, discover
        cluster_tracks(store.db)  # a killed search leaves tracks that have no entries yet
        self._index = MediaIndex(store.db)
        self._failed_paths = {row.path for row in list_skipped_files(store.db) if row.is_error}
        self._terrain_fingerprint = compute_terrain_fingerprint(template.terrain)
        self._redundant_paths: dict[Path, str] = {}  # with the reason
        self._planned_paths: set[Path] = set()
        self._rediscovered: dict[str, list[Recording]] = {}  # by the settings' repr
        self._plan = SearchPlan()

    def create_plan(self) -> SearchPlan:
        """Also reserve the planned recordings, and record the skipped files."""
        candidates = []
        self._store.db.set_streaming_mode(True)  # identifying a file commits a row
        for recording in self._inputs.recordings:
            with self._inputs.catch_errors(recording.path):
                candidates.append(self._identify_recording(recording))
        self._store.db.set_streaming_mode(False)

        # Of several copies, the best is planned first, which makes the others redundant.
        jobs: dict[int, SearchJob] = {}
        for position, candidate in sorted(enumerate(candidates), key=lambda c: c[1].get_rank()):
            with self._inputs.catch_errors(candidate.recording.path):
                if candidate.paths and (job := self._plan_recording(candidate)):
                    jobs[position] = job
        self._plan.jobs = [jobs[position] for position in sorted(jobs)]

        for path in self._redundant_paths.keys() - self._planned_paths:
            self._inputs.dismiss_file(path, self._redundant_paths[path])
        with self._store.db.write_transaction():
            self._store.record_skipped_files(self._inputs.skipped, self._inputs.used_paths)
            for job in self._plan.jobs:
                self._store.reserve_recording(job.recording, job.key, job.media)
        return self._plan

    def _identify_recording(self, recording: Recording) -> IdentifiedRecording:
        return identify_recording(recording, self._index, self._inputs, self._failed_paths)

    def _plan_recording(self, candidate: IdentifiedRecording) -> SearchJob | None:
        job = self._inherit_inputs(candidate)
        if job.recording is not candidate.recording:
            candidate = self._identify_recording(job.recording)
        recording = candidate.recording
        if recording.has_stills:
            recorded, context = self._select_new_photos(candidate)
        else:
            recorded, context = [] if self._is_searched(candidate) else list(candidate.paths), []
        if not recorded:
            return None

        earlier_runs = [r for r in self._index.list_related_runs(recorded) if not r.is_planned]
        key = next((r.key for r in earlier_runs if r.is_part_of(recorded)), uuid.uuid4().hex)
        if any(run.is_complete for run in earlier_runs):
            self._plan.notes.append(
                f"{recording.name}: searching it again, as it has new footage, telemetry, terrain "
                "or settings; ids and verdicts stay"
            )
        self._index.add_run(KnownRun(key, recorded, True, {}, is_planned=True))
        self._planned_paths.update(candidate.paths[item] for item in recorded)
        if job.terrain:
            warnings = tuple(text for text in recording.warnings if text != ONLY_ALTITUDE)
            recording = replace(recording, warnings=warnings)
        subset = _select_images(recording, [*recorded, *context])
        if recorded[0] != next(iter(candidate.paths)):
            subset = replace(subset, name=candidate.paths[recorded[0]].stem)
        return replace(
            job,
            recording=subset,
            key=key,
            media=tuple(recorded),
            whole_recording=recording,
            context_frames={(item.camera, item.first_frame): item.footage.id for item in context},
        )

    def _inherit_inputs(self, candidate: IdentifiedRecording) -> SearchJob:
        """Settings and terrain that the user did not give are those of the footage's last run."""
        job = replace(self._template, recording=candidate.recording)
        runs = [r for r in self._index.list_related_runs(candidate.paths) if not r.is_planned]
        if not runs:
            return job
        metadata = runs[-1].metadata
        terrain = job.terrain or tuple(filter(Path.is_file, map(Path, metadata["terrain"])))
        settings = inherit_settings(job.settings, metadata["settings"])
        if (settings.flight, settings.footage) != (job.settings.flight, job.settings.footage):
            first_path = next(iter(candidate.paths.values()))
            if repr(settings) not in self._rediscovered:
                self._rediscovered[repr(settings)] = self._discover(settings).recordings
            recordings = (r for r in self._rediscovered[repr(settings)] if _has_file(r, first_path))
            job = replace(job, recording=next(recordings, job.recording))
        return replace(job, settings=settings, terrain=terrain)

    def _is_searched(self, candidate: IdentifiedRecording) -> bool:
        """Return whether one run has all of a video's or frame sequence's footage."""
        recording = candidate.recording
        run_sets = (
            set(self._index.list_covering_runs(item, recording.has_named_cameras))
            for item in candidate.paths
        )
        for run in set.intersection(*run_sets):
            is_truncated = any(item.footage.is_truncated for item in candidate.paths)
            is_finished = run.is_complete or (is_truncated and run.has_searched_all_frames())
            if is_finished and not self._is_outdated(run, recording):
                self._record_redundant_media(candidate, candidate.paths, run)
                self._plan.errors += run.metadata.get("errors", [])
                self._plan.searched_names += [] if run.is_planned else [recording.name]
                return True
        return False

    def _select_new_photos(
        self, candidate: IdentifiedRecording
    ) -> tuple[list[RunMedia], list[RunMedia]]:
        """Return the photos to record, and those that only give their tracks a context."""
        recording = candidate.recording
        new, searched = {}, {}
        seen: set[tuple[Camera, str]] = set()
        outdated = {
            r
            for r in self._index.list_related_runs(candidate.paths)
            if self._is_outdated(r, recording)
        }
        # Longest first, so that a whole photo is preferred to a truncated copy beside it.
        for item in sorted(candidate.paths, key=lambda item: -item.footage.length):
            key = item.camera, item.first_frame - 1
            runs = self._index.list_covering_runs(item, recording.has_named_cameras)
            if run := next((r for r in runs if r.is_complete and r not in outdated), None):
                searched[key] = item
                self._record_redundant_media(candidate, [item], run)
            elif (item.camera, item.footage.id) in seen:
                searched[key] = item
                self._redundant_paths[candidate.paths[item]] = _DUPLICATE_REASON
            else:
                new[key] = item
            seen.add((item.camera, item.footage.id))
        if not new and any(path not in self._redundant_paths for path in candidate.paths.values()):
            self._plan.searched_names.append(recording.name)
        sources = {c: s for c, s in recording.sources.items() if isinstance(s, ImageSource)}
        whole = {key for key, item in searched.items() if not self._index.has_longer_copy(item)}
        recorded, context = select_photos(sources, new.keys(), whole)
        items = new | searched
        return [items[key] for key in sorted(recorded)], [items[key] for key in sorted(context)]

    def _record_redundant_media(
        self, candidate: IdentifiedRecording, media: Collection[RunMedia], run: KnownRun
    ) -> None:
        """List the copies among `media`, which `run` covers. The same file again is not listed."""
        for item in media:
            if self._index.has_longer_copy(item):
                self._redundant_paths[candidate.paths[item]] = _PARTIAL_COPY_REASON
            elif run.is_planned:
                self._redundant_paths[candidate.paths[item]] = _DUPLICATE_REASON

    def _is_outdated(self, run: KnownRun, recording: Recording) -> bool:
        """Return whether the user has since given other settings, terrain or more telemetry."""
        if run.is_planned:
            return False
        if list_changed_sections(self._template.settings, run.metadata["settings"]):
            return True
        missing_score = score_missing_fields(recording.first_pose)
        earlier_score = run.metadata.get("shortfall", missing_score)
        if missing_score > earlier_score:
            return False
        # Photos carry their own poses, so only a flight log can add to their telemetry.
        sources = recording.sources.values()
        can_gain = not recording.has_stills or any(
            isinstance(s, ImageSource) and s.telemetry for s in sources
        )
        return (can_gain and missing_score < earlier_score) or self._has_new_terrain(run)

    def _has_new_terrain(self, run: KnownRun) -> bool:
        if not (terrain := self._template.terrain):
            return False
        if "terrain_fingerprint" in run.metadata:
            return run.metadata["terrain_fingerprint"] != self._terrain_fingerprint
        names = [PureWindowsPath(path).name for path in run.metadata["terrain"]]  # from format 1
        return names != [path.name for path in terrain]


def _has_file(recording: Recording, path: Path) -> bool:
    return any(
        item.path == path
        for _, source in list_file_sources(recording)
        for item in source.list_media()
    )


def _select_images(recording: Recording, media: Collection[RunMedia]) -> Recording:
    """Return `recording` with only the images in `media`. Videos are left whole."""
    sources = recording.sources
    for camera, source in recording.sources.items():
        if isinstance(source, ImageSource):
            indices = [item.first_frame - 1 for item in media if item.camera == camera]
            sources[camera] = source.select_images(indices)
            if not indices:
                del sources[camera]
    return replace(recording, thermal=sources.get("thermal"), visible=sources.get("visible"))
