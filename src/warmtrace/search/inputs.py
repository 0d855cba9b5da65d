"""Discovering a search's recordings, and checking them against its method."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from warmtrace.core.errors import InputError
from warmtrace.core.settings import Settings
from warmtrace.footage.discovery.recordings import discover_recordings
from warmtrace.footage.discovery.result import DiscoveryResult
from warmtrace.footage.source import Recording
from warmtrace.methods.base import REQUIRED_CAMERA, format_missing_camera_error
from warmtrace.search.options import PathLike


def resolve_inputs(
    cards: Sequence[Path],
    thermal: PathLike | None,
    visible: PathLike | None,
    telemetry: PathLike | None,
    settings: Settings,
) -> DiscoveryResult:
    """Return the recordings that the method can search. The others become errors.

    If `thermal` and `visible` are evidently swapped they are exchanged, since each camera's
    network would miss people in the other's images.
    """
    inputs = discover_recordings(cards, thermal, visible, telemetry, settings)
    if thermal and visible and _has_swapped_cameras(inputs.recordings[0]):
        inputs = discover_recordings(cards, visible, thermal, telemetry, settings)
        warning = f"the inputs look swapped, so {visible} was searched as the thermal camera"
        first = inputs.recordings[0]
        inputs.recordings[0] = replace(first, warnings=(warning, *first.warnings))
    if camera := REQUIRED_CAMERA[settings.method]:
        reason = format_missing_camera_error(settings.method)
        for recording in inputs.recordings:
            if camera not in recording.sources:
                inputs.reject_file(recording.path, reason)
        inputs.recordings = [each for each in inputs.recordings if camera in each.sources]
        if not inputs.recordings:
            raise InputError(reason if len(inputs.errors) == 1 else "; ".join(inputs.errors))
    return inputs


def _has_swapped_cameras(recording: Recording) -> bool:
    from warmtrace.registration.diagnostics import are_swapped

    if recording.is_live:
        return False
    with suppress(Exception):  # the search reports it, as an error of this recording alone
        frames = [frame for each in recording.sources.values() for frame in each.sample_frames([0])]
        return len(frames) == 2 and are_swapped(*frames)
    return False
