"""A recording's rig, clock offset and diagnostics."""

from dataclasses import dataclass, field, replace

from warmtrace.core.rig import Rig
from warmtrace.footage.source import Source
from warmtrace.registration.diagnostics import (
    SEPARATE_SEARCH,
    Diagnostic,
    diagnose_camera,
    diagnose_lengths,
)
from warmtrace.registration.geometry import is_off_center
from warmtrace.registration.image_pair import ImagePair
from warmtrace.registration.photo_sampling import sample_photos
from warmtrace.registration.spatial.estimator import RigFit
from warmtrace.registration.video_probe import probe_video
from warmtrace.registration.video_reader import VideoPairReader
from warmtrace.registration.video_sampling import VideoSampler

_NO_FIT = Diagnostic(
    "no trustworthy fit between the cameras: they show too little in common, or are unrelated "
    "recordings",
    f"{SEPARATE_SEARCH} until one is found",
)
_OFFSET_IN_RIG = Diagnostic(
    "the flight is too steady to measure the cameras' clock offset, and the fit is off-centre: "
    "it holds at this speed and heading, so do not reuse it for other flights"
)


@dataclass(frozen=True)
class Calibration:
    rig: Rig | None  # only if reliable
    time_offset_s: float = 0.0  # as in `Rig`; 0 by default
    is_offset_measured: bool = False
    is_swapped: bool = False  # each source appears to be the other camera
    diagnostics: list[Diagnostic] = field(default_factory=list)
    is_fit_missing: bool = False  # both cameras work, but no reliable rig was found
    fit: RigFit | None = None  # the best found, reliable or not
    image_pair: ImagePair | None = None  # to which `fit` was fitted

    def get_diagnostics(self, has_given_rig: bool = False) -> list[Diagnostic]:
        if self.is_fit_missing and not has_given_rig:
            return [*self.diagnostics, _NO_FIT]
        return self.diagnostics

    def get_warnings(self, has_given_rig: bool = False) -> list[str]:
        return list(map(str, self.get_diagnostics(has_given_rig)))


def calibrate_rig(thermal: Source, visible: Source) -> Calibration:
    """Bad footage gives diagnostics, never an exception."""
    if thermal.is_live or visible.is_live:
        return Calibration(None)  # a stream cannot be read twice; `RigMonitor` fits it instead
    diagnostics = list(filter(None, [diagnose_lengths(thermal, visible)]))
    if thermal.has_stills != visible.has_stills:
        return Calibration(None, diagnostics=diagnostics)
    if thermal.has_stills:
        state = sample_photos(thermal, visible)
    else:
        reader = VideoPairReader(thermal, visible)
        state = probe_video(reader) or VideoSampler(reader).run()

    if state.rig and thermal.compute_fingerprint() == visible.compute_fingerprint():
        diagnostics.append(Diagnostic("the thermal and visible inputs are the same footage"))
    if state.is_swapped:
        diagnostics.append(
            Diagnostic(
                f"the inputs look swapped: {thermal.label} seems to be the visible camera "
                f"and {visible.label} the thermal one"
            )
        )
    failures = (
        diagnose_camera("thermal", state.thermal_samples, state.visible_samples),
        diagnose_camera("visible", state.visible_samples, state.thermal_samples),
    )
    diagnostics += filter(None, failures)
    rig = None if any(failures) else state.rig
    if rig and state.is_camera_moving and not state.is_offset_measured and is_off_center(rig):
        diagnostics.append(_OFFSET_IN_RIG)
    return Calibration(
        rig=rig and replace(rig, time_offset_s=state.offset_s),
        time_offset_s=state.offset_s,
        is_offset_measured=state.is_offset_measured,
        is_swapped=state.is_swapped,
        diagnostics=diagnostics,
        is_fit_missing=rig is None and not any(failures),
        fit=state.fit,
        image_pair=state.fitted_pair,
    )
