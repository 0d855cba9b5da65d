"""Person-level metrics of a finished search: who is listed, how often, and the false entries."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from warmtrace.core.detections import LIKELY_SCORE
from warmtrace.core.errors import InputError
from warmtrace.core.frame import Camera
from warmtrace.lab.evaluate.mot import MotTable
from warmtrace.lab.evaluate.tracking import compare_frames, solve_assignment
from warmtrace.storage.boxes import read_entry_boxes
from warmtrace.storage.database import Database
from warmtrace.storage.runs import list_recordings

_IOU_THRESHOLD = 0.1  # low, since only the identity of an entry matters
_MIN_MATCHED_FRACTION = 0.25  # of the frames of the entry or the person, whichever has fewer
_MIN_SCORED_FRACTION = 0.5  # of a false entry's frames, outside ignore regions


@dataclass(frozen=True)
class SearchScores:
    """Entries and people are matched one to one: an entry that covers two people finds one."""

    people: int
    found_likely: int  # people matched to a `likely` entry
    listed: int  # people matched to an entry of either tier
    true_likely: int  # `likely` entries that match a person, duplicates included
    false_likely: int
    false_possible: int
    missed_ids: list[int]  # people without a `likely` entry
    false_ids: list[int]  # `likely` entries that match nobody

    @property
    def likely_share(self) -> float:
        return self.found_likely / self.people

    @property
    def listed_share(self) -> float:
        return self.listed / self.people

    @property
    def entries_per_person(self) -> float:
        """True `likely` entries per person found as `likely`."""
        return self.true_likely / max(self.found_likely, 1)


def score_search(truth: MotTable, folder: Path, camera: Camera = "thermal") -> SearchScores:
    """`folder` is a results directory with one recording."""
    return score_entries(truth, read_entries(folder, camera))


def read_entries(directory: Path, camera: Camera) -> MotTable:
    """The boxes of every listed entry, with the entry's id and final score."""
    with Database(directory) as database, database.read_transaction():
        if (count := len(list_recordings(database))) != 1:
            raise InputError(f"{directory}: must have one recording to be scored, but has {count}")
        return MotTable.from_array(read_entry_boxes(database, camera))


def score_entries(truth: MotTable, entries: MotTable) -> SearchScores:
    """An unmatched entry that is mostly in ignore regions is neither true nor false."""
    person_ids, person_lengths = np.unique(truth.ids[truth.scores != 0], return_counts=True)
    entry_ids, first_rows, entry_lengths = np.unique(
        entries.ids, return_index=True, return_counts=True
    )
    match_counts = np.zeros((len(person_ids), len(entry_ids)))
    scored_lengths = np.zeros(len(entry_ids))
    for frame in compare_frames(truth, entries, _IOU_THRESHOLD):
        rows, columns = frame.match_boxes(_IOU_THRESHOLD)
        entry_indices = np.searchsorted(entry_ids, frame.tracks.ids)
        person_indices = np.searchsorted(person_ids, frame.people.ids[rows])
        match_counts[person_indices, entry_indices[columns]] += 1
        scored_lengths[entry_indices] += 1
    min_counts = _MIN_MATCHED_FRACTION * np.minimum.outer(person_lengths, scored_lengths)
    is_match = match_counts >= np.maximum(min_counts, 1)
    is_likely = entries.scores[first_rows] >= LIKELY_SCORE
    is_false = ~is_match.any(0) & (scored_lengths > _MIN_SCORED_FRACTION * entry_lengths)
    found_indices = solve_assignment(is_match[:, is_likely])[0]
    return SearchScores(
        people=len(person_ids),
        found_likely=len(found_indices),
        listed=len(solve_assignment(is_match)[0]),
        true_likely=int((is_match.any(0) & is_likely).sum()),
        false_likely=int((is_false & is_likely).sum()),
        false_possible=int((is_false & ~is_likely).sum()),
        missed_ids=np.delete(person_ids, found_indices).tolist(),
        false_ids=entry_ids[is_false & is_likely].tolist(),
    )
