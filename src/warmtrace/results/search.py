"""A snapshot of a search's results."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from warmtrace.results.coverage import Coverage, read_coverage
from warmtrace.results.people import Person, read_people
from warmtrace.results.segments.statistics import Gap, SegmentCoverage, measure_segments
from warmtrace.results.summary import read_summary
from warmtrace.storage.database import Database
from warmtrace.storage.segments import read_segments


@dataclass(frozen=True)
class Search:
    directory: Path
    uid: str  # distinguishes this search's markers on a shared map
    people: list[Person]  # the short list, best first
    warnings: list[str]
    errors: list[str]
    weak_people: list[Person] = field(repr=False)  # the other entries, best first
    summary: dict[str, Any] = field(repr=False)  # the content of run.json
    coverage: list[Coverage] = field(repr=False)  # one per site
    segments: list[SegmentCoverage] = field(repr=False)
    gaps: list[Gap] = field(repr=False)  # largest first

    @classmethod
    def read(cls, db: Database) -> Self:
        entries, summary = read_people(db, include_weak=True), read_summary(db)
        people = [person for person in entries if not person.is_weak]
        for key, kind in (("people", "person"), ("clues", "clue")):
            summary[key] = dict(Counter(person.status for person in people if person.kind == kind))
        summary["weak"] = len(entries) - len(people)
        sites = read_coverage(db)
        segments, gaps = measure_segments(read_segments(db), sites)
        summary["segments"] = [segment.to_properties() for segment in segments]
        summary["gaps"] = [gap.to_properties() for gap in gaps]
        return cls(
            directory=db.directory,
            uid=db.uid,
            people=people,
            warnings=summary["warnings"],
            errors=summary["errors"],
            weak_people=[person for person in entries if person.is_weak],
            summary=summary,
            coverage=sites,
            segments=segments,
            gaps=gaps,
        )
