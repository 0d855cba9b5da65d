"""Clustering of tracks into people. A person id is stable once its tracks have ended."""

from dataclasses import dataclass, field, replace

from warmtrace.results.location import estimate_location
from warmtrace.results.merging.matching import Match, TrackMatcher
from warmtrace.results.merging.run_replacement import replace_superseded_runs
from warmtrace.results.thresholds import REOPEN_SCORE_MARGIN
from warmtrace.results.verdicts import reopen_rejections
from warmtrace.storage import tracks
from warmtrace.storage.database import Database
from warmtrace.storage.people import insert_person, merge_unreviewed_person, read_person_rows
from warmtrace.storage.positions import read_fixes
from warmtrace.storage.tracks import TrackRecord


@dataclass(eq=False)
class _Cluster:
    person_id: int | None
    is_reviewed: bool = False
    is_rejected: bool = False
    records: list[TrackRecord] = field(default_factory=list)
    merged_person_ids: list[int] = field(default_factory=list)

    @property
    def score(self) -> float:
        return max(record.score for record in self.records)

    @property
    def is_frozen(self) -> bool:
        """Whether its id is in use, so that it may not be merged into another cluster."""
        is_new = self.person_id is None or all(record.changed for record in self.records)
        return self.is_reviewed or not is_new


def cluster_tracks(db: Database, threads: int = 1) -> None:
    """Assign every changed track to a person. Returns quickly if no track has changed."""
    replace_superseded_runs(db)
    # Matching is slow, so it runs in a read transaction, which does not block the recorder.
    with db.read_transaction():
        if not tracks.has_changed_tracks(db):
            return
        records = [
            _locate_track(db, record) if record.changed else record
            for record in tracks.read_track_records(db)
        ]
        matches = sorted(
            TrackMatcher(db, records).find_matches(threads), key=lambda match: match.cost
        )
    with db.write_transaction():
        clusters = _read_clusters(db, records)
        matches = [
            match
            for match in matches
            if match.first_key in clusters and match.second_key in clusters
        ]
        for match in matches:
            if match.is_same:
                _merge_clusters(clusters, clusters[match.first_key], clusters[match.second_key])
        _save_clusters(db, clusters, matches)
        reopen_rejections(db)


def _locate_track(db: Database, record: TrackRecord) -> TrackRecord:
    return replace(record, location=estimate_location(read_fixes(db, record.key)))


def _read_clusters(db: Database, records: list[TrackRecord]) -> dict[int, _Cluster]:
    """Return clusters by track key, reread since a reviewer or process may have changed them."""
    by_person: dict[int | None, _Cluster] = {
        person_id: _Cluster(person_id, is_reviewed, verdict == "rejected")
        for person_id, verdict, is_reviewed in read_person_rows(db)
    }
    person_ids = tracks.read_person_ids(db)
    clusters = {}
    for record in records:
        if record.key in person_ids:
            cluster = clusters[record.key] = by_person.get(person_ids[record.key]) or _Cluster(None)
            cluster.records.append(replace(record, person_id=cluster.person_id))
    return clusters


def _merge_clusters(clusters: dict[int, _Cluster], first: _Cluster, second: _Cluster) -> None:
    if first is second or (first.is_frozen and second.is_frozen):
        return
    target, source = sorted(
        (first, second), key=lambda c: (not c.is_frozen, c.person_id is None, c.person_id)
    )
    if target.is_rejected and source.score > target.score + REOPEN_SCORE_MARGIN:
        return
    if any(a.is_concurrent_with(b) for a in target.records for b in source.records):
        return
    target.records += source.records
    target.merged_person_ids += source.merged_person_ids + (
        [source.person_id] if source.person_id else []
    )
    clusters.update(dict.fromkeys((record.key for record in source.records), target))


def _save_clusters(db: Database, clusters: dict[int, _Cluster], matches: list[Match]) -> None:
    for cluster in sorted(dict.fromkeys(clusters.values()), key=lambda cluster: -cluster.score):
        if cluster.person_id is None:
            cluster.person_id = insert_person(db)
        for person_id in cluster.merged_person_ids:
            merge_unreviewed_person(db, person_id, cluster.person_id)
        for record in cluster.records:
            if record.changed or record.person_id != cluster.person_id:
                tracks.save_clustered_track(db, record, cluster.person_id)
    links = [
        (m.first_key, m.second_key)
        for m in matches
        if clusters[m.first_key] is not clusters[m.second_key]
    ]
    tracks.insert_links(db, links)
