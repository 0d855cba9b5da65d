"""The table that is printed at the end of a search."""

import math

from warmtrace.cli.progress import format_skipped_files
from warmtrace.export.person_format import format_score, format_source
from warmtrace.results.formatting import format_decimal_degrees
from warmtrace.results.people import Person
from warmtrace.results.search import Search
from warmtrace.results.segments.summary import format_coverage

_MAX_ROW_COUNT = 10


def format_summary(search: Search) -> str:
    summary = search.summary
    counts = ", ".join(f"{count} {status}" for status, count in summary["people"].items())
    lines = [f"Searched {summary['frames']} frames: {counts or 'nobody found'}."]
    if clue_count := sum(summary["clues"].values()):
        lines.append(f"Colour clues: {clue_count}.")
    if summary["weak"]:
        lines.append(f"Too weak to list: {summary['weak']}. The review page can show them.")
    if search.people:
        lines += ["", *_format_table(search.people)]
    if coverage_lines := format_coverage(search.segments, search.gaps):
        lines += ["", *coverage_lines]
    if skipped_lines := format_skipped_files(summary["skipped"]):
        lines += ["", *skipped_lines]
    lines += [
        "",
        f"Report: {search.directory / 'report.html'}",
        f"To confirm or reject: warmtrace review {search.directory}",
    ]
    return "\n".join(lines)


def _format_table(people: list[Person]) -> list[str]:
    rows = [("id", "status", "score", "seen in", "position")]
    rows += map(_format_row, people[:_MAX_ROW_COUNT])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]
    if len(people) > _MAX_ROW_COUNT:
        lines.append(f"and {len(people) - _MAX_ROW_COUNT} more")
    return lines


def _format_row(person: Person) -> tuple[str, str, str, str, str]:
    position_text = "unknown"
    if position := person.position:
        degrees = format_decimal_degrees(position.latitude, position.longitude)
        position_text = f"{degrees} within {math.ceil(position.error_m)} m"
    status = person.status if person.kind == "person" else f"{person.status} {person.color} clue"
    return str(person.id), status, format_score(person.score), format_source(person), position_text
