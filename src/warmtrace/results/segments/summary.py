"""Segments and gaps as lines of text."""

from collections.abc import Sequence

from warmtrace.results.formatting import format_decimal_degrees
from warmtrace.results.segments.statistics import Gap, SegmentCoverage

_MAX_GAP_COUNT = 3


def format_coverage(segments: Sequence[SegmentCoverage], gaps: Sequence[Gap]) -> list[str]:
    lines = [
        f"{segment.name}: {segment.covered_fraction:.0%} covered, probability of detection "
        + ("not measured" if segment.pod is None else f"{segment.pod:.0%}")
        for segment in segments
    ]
    if gaps:
        lines.append(f"Gaps worth flying again: {len(gaps)}, in gaps.geojson. The largest:")
    for gap in gaps[:_MAX_GAP_COUNT]:
        position = format_decimal_degrees(gap.latitude, gap.longitude)
        suffix = f", in {gap.segment}" if gap.segment else ""
        lines.append(f"  {gap.area_m2 / 1e4:.2f} ha at {position}{suffix}")
    return lines
