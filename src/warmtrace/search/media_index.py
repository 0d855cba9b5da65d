"""Identifying a recording's files, and finding the runs that have searched them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from warmtrace.core.frame import Camera
from warmtrace.footage.identity import FileSource, MediaItem, Signature
from warmtrace.storage import media as queries
from warmtrace.storage.database import Database
from warmtrace.storage.media import Footage, RunMedia
from warmtrace.storage.runs import RunMetadata, list_recordings

_FORMAT_1_CAMERAS: tuple[Camera, ...] = ("thermal", "visible")  # their order in its keys


@dataclass(eq=False)
class KnownRun:
    """A recording's current run, or one that this search is about to make."""

    key: str
    media: list[RunMedia]
    is_complete: bool
    metadata: RunMetadata
    is_planned: bool = False

    def is_part_of(self, media: Iterable[RunMedia]) -> bool:
        """Return whether `media` has all of this run's footage, in copies that are no shorter."""
        lengths = {item.footage.id: item.footage.length for item in media}
        return all(lengths.get(item.footage.id, -1) >= item.footage.length for item in self.media)

    def has_searched_all_frames(self) -> bool:
        """For a truncated video this can be true although the run is not complete."""
        expected_counts: Counter[Camera] = Counter()
        for item in self.media:
            expected_counts[item.camera] += item.frame_count
        return Counter(self.metadata.get("frames", {})) >= expected_counts


class MediaIndex:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._runs_by_footage: dict[str, list[tuple[KnownRun, RunMedia]]] = defaultdict(list)
        self._format_1_runs: dict[int, KnownRun] = {}  # by run id, while their media are unknown
        for row in list_recordings(db):
            if (run := row.current_run) and not run.metadata["live"]:
                media, is_complete = queries.read_run_media(db, run.id), run.state == "complete"
                self.add_run(known := KnownRun(row.fingerprint, media, is_complete, run.metadata))
                if not media and "terrain_fingerprint" not in run.metadata:
                    self._format_1_runs[run.id] = known

    def add_run(self, run: KnownRun) -> None:
        for item in run.media:
            self._runs_by_footage[item.footage.id].append((run, item))

    def list_related_runs(self, media: Iterable[RunMedia]) -> list[KnownRun]:
        """Return the runs that have any of the footage in `media`."""
        matches = (self._runs_by_footage.get(item.footage.id, ()) for item in media)
        return list(dict.fromkeys(run for pairs in matches for run, _ in pairs))

    def list_covering_runs(self, item: RunMedia, requires_same_camera: bool) -> list[KnownRun]:
        """Return the runs that have a copy of `item` that is at least as long."""
        return [
            run
            for run, known in self._runs_by_footage.get(item.footage.id, ())
            if known.footage.length >= item.footage.length
            and (known.camera == item.camera or not requires_same_camera)
        ]

    def has_longer_copy(self, item: RunMedia) -> bool:
        runs = self._runs_by_footage.get(item.footage.id, ())
        return any(known.footage.length > item.footage.length for _, known in runs)

    def identify_item(self, camera: Camera, item: MediaItem) -> RunMedia:
        fingerprint = item.compute_fingerprint()
        if (footage := queries.find_footage(self._db, fingerprint)) is None:
            signature = item.compute_signature()
            footage_id = self._find_other_copy(signature) or fingerprint
            with self._db.write_transaction():
                queries.insert_media(self._db, fingerprint, footage_id, signature)
            footage = Footage(
                footage_id, signature.is_video, signature.length, signature.is_truncated
            )
        return RunMedia(camera, item.first_frame, footage)

    def adopt_format_1_runs(
        self, sources: Iterable[tuple[Camera, FileSource]], media: Sequence[RunMedia]
    ) -> None:
        """Store the media of the format-1 runs that searched these sources, or their first files.

        Format 1 identifies a recording by one fingerprint for each camera, of all its files.
        """
        if not self._format_1_runs:
            return
        prefixes: dict[str, tuple[Camera, int]] = {}  # the camera and its last first frame
        for camera, source in sources:
            prefixes |= {
                key: (camera, frame) for key, frame in source.iterate_prefix_fingerprints()
            }
        for run_id, run in list(self._format_1_runs.items()):
            fingerprints = dict(zip(_FORMAT_1_CAMERAS, run.key.split(), strict=False))
            if prefixes.keys().isdisjoint(fingerprints.values()):
                continue
            for run_camera, fingerprint in fingerprints.items():
                if prefix := prefixes.get(fingerprint):
                    run.media += [
                        item._replace(camera=run_camera)
                        for item in media
                        if item.camera == prefix[0] and item.first_frame <= prefix[1]
                    ]
                elif fingerprint != "-":  # this camera's files are not at hand
                    run.media.append(RunMedia(run_camera, 1, Footage(fingerprint, True, 0)))
            with self._db.write_transaction():
                queries.insert_run_media(self._db, run_id, run.media)
            self.add_run(self._format_1_runs.pop(run_id))

    def _find_other_copy(self, signature: Signature) -> str | None:
        if (first_checksum := signature.checksums.get(0)) is None:
            return None
        for footage_id, other in queries.list_longest_copies(self._db, first_checksum):
            is_damaged = signature.is_video and queries.has_unfinished_run(self._db, footage_id)
            if signature.is_same_footage(other, allow_corruption=is_damaged):
                return footage_id
        return None
