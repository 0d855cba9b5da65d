"""A video's time offset in a flight log. An ambiguous match is rejected."""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from warmtrace.telemetry.formats.embedded import read_duration_and_creation_time
from warmtrace.telemetry.series import EPOCH, Telemetry

_CLOCK_TOLERANCE_S = 5.0  # between two clocks, or between a button press and the first frame
_UTC_OFFSETS_S = range(-12 * 3600, 14 * 3600 + 1, 900)
_FILE_NAME_TIME = re.compile(r"(?<!\d)20\d{12}(?!\d)")
_POSITION_TOLERANCE_DEG = 3e-4  # about 30 m
_PATH_SAMPLE_COUNT = 20
_MIN_INLIER_FRACTION = 0.8
_DURATION_TOLERANCE_S = 2.0

# The timing error of a match, by its evidence.
_RECORDING_START_STD_S = 0.5
_DURATION_STD_S = 0.7
_PATH_STD_S = 1.0
_CLOCK_STD_S = 1.5
_CREATION_TIME_STD_S = 2.0


def align_log_to_video(log: Telemetry, video: Path, own: Telemetry | None) -> Telemetry:
    """Return `log` in the video's time base, else the video's `own` telemetry with a warning."""
    duration_s, creation_time = read_duration_and_creation_time(video)
    if alignment := _find_offset(
        log, duration_s, _get_local_start_s(video, own), creation_time, own
    ):
        log.offset_s, log.timing_std_s, sole_evidence = alignment
        if sole_evidence:
            log.is_alignment_uncertain = True
            log.warnings.append(
                f"{video.name}: taken to start {log.offset_s:.1f} s into the flight log, "
                f"going by {sole_evidence} alone; flight.clock_offset_s overrides this"
            )
        return log
    result = own or Telemetry()
    result.is_alignment_uncertain = True
    result.warnings.append(
        f"{video.name}: cannot tell where it starts in the flight log, so the log was not used: "
        "set flight.clock_offset_s to the log's time at its first frame"
    )
    return result


def _find_offset(
    log: Telemetry,
    duration_s: float,
    local_s: float | None,
    creation_time: datetime | None,
    own: Telemetry | None,
) -> tuple[float, float, str] | None:
    """Return the offset, its standard deviation, and the evidence if that is unconfirmed."""

    def is_inside(offset_s: float) -> bool:
        return 0 <= offset_s + duration_s / 2 <= log.duration_s

    zero_s = log.clock.samples[0][0] if log.clock.samples else math.nan
    creation_s = (
        creation_time.replace(tzinfo=creation_time.tzinfo or UTC).timestamp()
        if creation_time
        else math.nan
    )
    # Drones stamp local time with no zone, so every zone is tried and something must confirm it.
    timestamp_s = creation_s if local_s is None else local_s
    candidates_s = [t for zone_s in _UTC_OFFSETS_S if is_inside(t := timestamp_s - zone_s - zero_s)]

    if own and own.position.times_s:
        candidates_s = [t for t in candidates_s if _is_same_path(log, own, t)]
        if len(candidates_s) == 1:
            return candidates_s[0], _PATH_STD_S, ""
    at_span_start = [
        begin_s
        for begin_s, end_s in log.recording_spans_s
        if any(abs(t - begin_s) <= _CLOCK_TOLERANCE_S for t in candidates_s)
        and end_s - begin_s >= duration_s - _CLOCK_TOLERANCE_S
    ]
    if len(at_span_start) == 1:
        return at_span_start[0], _RECORDING_START_STD_S, ""
    # A later part of a split recording starts inside a span, and the last part ends with it.
    within_span = [
        t
        for t in candidates_s
        if any(
            begin_s < t <= end_s + _CLOCK_TOLERANCE_S - duration_s
            for begin_s, end_s in log.recording_spans_s
        )
    ]
    if len(within_span) == 1:
        return within_span[0], _CLOCK_STD_S, "its clock"
    if (
        not log.recording_spans_s
        and is_inside(creation_s - zero_s)
        and _is_same_path(log, own, creation_s - zero_s)
    ):
        return creation_s - zero_s, _CREATION_TIME_STD_S, "its clock"
    if local_s is not None and math.isfinite(zero_s):
        return None  # its clock belongs to another flight

    spans = log.recording_spans_s or [(0.0, log.duration_s)]
    same_duration = [
        begin_s
        for begin_s, end_s in spans
        if abs(end_s - begin_s - duration_s) <= _DURATION_TOLERANCE_S
    ]
    if len(same_duration) == 1 and _is_same_path(log, own, same_duration[0]):
        return same_duration[0], _DURATION_STD_S, "its length"
    return None


def _get_local_start_s(video: Path, own: Telemetry | None) -> float | None:
    if own and own.clock.samples:
        return own.clock.samples[0][0]
    if match := _FILE_NAME_TIME.search(video.stem):
        with suppress(ValueError):
            return (datetime.strptime(match[0], "%Y%m%d%H%M%S") - EPOCH).total_seconds()
    return None


def _is_same_path(log: Telemetry, own: Telemetry | None, offset_s: float) -> bool:
    """Whether the video's own positions, if it has any, agree with the log's."""
    if own is None or not own.position.times_s:
        return True
    step = len(own.position.times_s) // _PATH_SAMPLE_COUNT + 1
    inliers = [
        math.dist(position, logged) < _POSITION_TOLERANCE_DEG
        for time_s, position in zip(
            own.position.times_s[::step], own.position.samples[::step], strict=True
        )
        if (logged := log.position.interpolate(time_s + offset_s))
    ]
    return bool(inliers) and sum(inliers) >= _MIN_INLIER_FRACTION * len(inliers)
