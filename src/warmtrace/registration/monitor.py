"""A state machine that keeps the rig valid during a search."""

import math
from dataclasses import dataclass, replace

from warmtrace.core.frame import Frame, FramePair
from warmtrace.core.rig import Rig, Size
from warmtrace.registration import geometry
from warmtrace.registration.check_timer import CHECK_INTERVAL_S, Check, CheckTimer
from warmtrace.registration.diagnostics import describe_camera_failures
from warmtrace.registration.event_log import EventLog
from warmtrace.registration.image_pair import ImagePair
from warmtrace.registration.rig_search import RigSearch
from warmtrace.registration.skew import SkewCorrection, SkewEstimator
from warmtrace.registration.spatial.block_matching import BlockLayout, match_blocks
from warmtrace.registration.spatial.estimator import refine_rig
from warmtrace.registration.zoom_detection import MIN_ZOOM_LOG_SCALE, ZoomDetector

# Verification
_CHECK_LAYOUT = BlockLayout(grid_side_px=110, blocks_per_side=4)
_CONFIRMING_Z_SCORE = 3.0  # enough for a rig that is already accepted
_MIN_REFINED_Z_SCORE = 1.5
_MIN_RIG_CHANGE_PX = 2.0

# Zooms
_MIN_LOG_SCALE_CHANGE = MIN_ZOOM_LOG_SCALE / 2
_MIN_REPORTED_LOG_SCALE = 0.05
_DELAY_AFTER_FITTED_ZOOM_S = CHECK_INTERVAL_S / 3
_DELAY_AFTER_LENS_CHANGE_S = CHECK_INTERVAL_S / 2
_ZOOM_MEMORY_S = 1.5 * CHECK_INTERVAL_S
_MAX_ASPECT_CHANGE = 0.01

_ZOOM_EVENT = "a camera zoomed, and the rig was fitted again"
_NO_RIG_EVENT = "no trustworthy fit, so each camera was searched on its own"


@dataclass(frozen=True)
class _Searching:
    """No valid rig. `rig` is the last one, as an initial guess."""

    rig: Rig | None


@dataclass(frozen=True)
class _Locked:
    rig: Rig


@dataclass(frozen=True)
class _Verifying:
    """`rig` is valid until a second check also fits `candidate`.

    A frozen or late frame looks like a shift or a rotation, but only once.
    """

    rig: Rig
    candidate: Rig


class RigMonitor:
    """Finds a missing rig, refits it after a zoom, and corrects it for each pair's timing.

    A rig stays valid through darkness and smoke, where it can be neither confirmed nor refuted.
    """

    def __init__(self, rig: Rig | None = None) -> None:
        self._state: _Searching | _Locked | _Verifying = _Locked(rig) if rig else _Searching(None)
        self._timer = CheckTimer()
        self._search = RigSearch()
        self._skew = SkewEstimator()
        self._zoom_detector = ZoomDetector(_ZOOM_MEMORY_S)
        self._event_log = EventLog(started_without_rig=rig is None)
        # References against which changes are detected.
        self._sizes = rig.sizes if rig else None
        self._lens_scale: float | None = None
        self._checked_pair: ImagePair | None = None
        self._reported_rig = rig

    @property
    def rig(self) -> Rig | None:
        """The valid rig, without any one pair's timing correction."""
        return None if isinstance(self._state, _Searching) else self._state.rig

    def update(self, pair: FramePair) -> Rig | None:
        """The rig for `pair`, or None if there is no valid one."""
        thermal, visible = pair.thermal, pair.visible
        if thermal is None or visible is None:
            return self.rig
        self._apply_size_change((thermal.size, visible.size))
        self._apply_lens_change(thermal, visible)
        correction = self._skew.update(thermal, visible, self.rig)
        check = self._timer.advance(pair.time_s, thermal, visible)
        if check is not Check.NONE:
            self._run_check(check, thermal, visible, correction)
        return correction.apply(self.rig) if correction and self.rig else self.rig

    def get_warnings(self, live: bool = False) -> list[str]:
        """The faults so far. Permanent ones only if `live`: calibration reports a recording's."""
        return self._event_log.format_warnings(include_permanent=live)

    def _run_check(
        self, check: Check, thermal: Frame, visible: Frame, correction: SkewCorrection | None
    ) -> None:
        pair, time_s = ImagePair.from_frames(thermal, visible), self._timer.time_s
        previous_rig = self._state.rig
        events = describe_camera_failures(None if thermal.is_still else self._checked_pair, pair)
        if events:
            self._search.shorten_delay(time_s)
        elif check is Check.FULL:
            self._update_state(pair, thermal, visible, correction)
        self._checked_pair = pair

        if _is_scale_changed(previous_rig, self.rig, thermal.size, _MIN_LOG_SCALE_CHANGE):
            self._timer.request_check(_DELAY_AFTER_FITTED_ZOOM_S)  # it may still be zooming
        if thermal.is_still:
            return
        self._reported_rig = self._reported_rig or self.rig
        if _is_scale_changed(self._reported_rig, self.rig, thermal.size, _MIN_REPORTED_LOG_SCALE):
            self._reported_rig = self.rig
            self._event_log.record_instant_event(time_s, _ZOOM_EVENT)
        self._event_log.record_events(time_s, events if self.rig else [*events, _NO_RIG_EVENT])

    def _update_state(
        self, pair: ImagePair, thermal: Frame, visible: Frame, correction: SkewCorrection | None
    ) -> None:
        time_s, is_photo = self._timer.time_s, thermal.is_still
        fitted = self._fit_near_last_rig(pair, is_photo, correction)
        if fitted is None:
            if self.rig and self._checked_pair and not is_photo:
                self._zoom_detector.update(time_s, self._checked_pair, pair)
                if self._zoom_detector.has_zoomed:
                    self._invalidate_rig(self.rig)
            if self._search.is_due(time_s):
                guesses = geometry.make_lens_guesses(thermal, visible)
                guesses += [self._state.rig] if self._state.rig else []
                fitted = self._search.attempt_fit(time_s, pair, guesses, is_photo)
                fitted = correction.remove(fitted) if fitted and correction else fitted
        if fitted:
            self._accept_fit(fitted, pair.sizes, is_photo)

    def _fit_near_last_rig(
        self, pair: ImagePair, is_photo: bool, correction: SkewCorrection | None
    ) -> Rig | None:
        """The last rig itself if it still fits `pair`, else a reliable refinement, else None."""
        rig = self._state.rig
        if rig is None or (correction and correction.is_rig_confirmed):
            return rig
        expected = correction.apply(rig) if correction else rig
        matches = match_blocks([pair], expected, _CHECK_LAYOUT)
        if matches is None:
            return None
        z_score = matches.compute_z_score()
        # Photos are always refitted: their shutters are not synchronized, and detection in one
        # costs far more than a fit.
        if self.rig and not is_photo and z_score >= _CONFIRMING_Z_SCORE:
            _, drift_px = matches.fit_similarity()
            if drift_px <= max(expected.error_px, _MIN_RIG_CHANGE_PX):
                return rig
        fit = refine_rig([pair], expected) if z_score > _MIN_REFINED_Z_SCORE else None
        if fit is None or not fit.is_reliable:
            return None
        return correction.remove(fit.rig) if correction else fit.rig

    def _accept_fit(self, fitted: Rig, sizes: tuple[Size, Size], is_photo: bool) -> None:
        self._search = RigSearch()
        self._zoom_detector.record_confirmation(self._timer.time_s)
        state, tolerance_px = self._state, max(_MIN_RIG_CHANGE_PX, fitted.error_px)

        def is_near(rig: Rig) -> bool:
            return rig is fitted or (
                geometry.compute_rig_distance_px(fitted, rig, sizes) <= tolerance_px
            )

        replaced = _Locked(
            replace(fitted, time_offset_s=state.rig.time_offset_s if state.rig else 0.0)
        )
        match state:
            case _Searching():
                self._state = replaced
            case _Locked(rig) | _Verifying(rig) if is_near(rig):
                self._state = _Locked(rig)
            case _Verifying(_, candidate) if is_near(candidate):
                self._state = replaced
            case _Locked(rig) | _Verifying(rig):
                is_zoom = _is_scale_changed(fitted, rig, sizes[0], _MIN_LOG_SCALE_CHANGE)
                self._state = replaced if is_photo or is_zoom else _Verifying(rig, fitted)

    def _invalidate_rig(self, guess: Rig | None) -> None:
        self._state, self._search = _Searching(guess), RigSearch()

    def _apply_size_change(self, sizes: tuple[Size, Size]) -> None:
        """Another resolution is the same view; another aspect ratio is a crop, to be refitted."""
        old_sizes, self._sizes = self._sizes, sizes
        if old_sizes is None or sizes == old_sizes:
            return
        is_same_view = self.rig is not None and all(
            abs(new[0] * old[1] / (new[1] * old[0]) - 1) < _MAX_ASPECT_CHANGE
            for new, old in zip(sizes, old_sizes, strict=True)
        )
        resized = self._state.rig and geometry.resize_rig(self._state.rig, old_sizes, sizes)
        self._invalidate_rig(resized)
        if is_same_view and resized:
            self._state = _Locked(resized)
        self._checked_pair = self._lens_scale = self._reported_rig = None
        self._timer.request_check(0.0)

    def _apply_lens_change(self, thermal: Frame, visible: Frame) -> None:
        """Focal lengths in the metadata reveal a zoom at once, even in darkness."""
        scale = geometry.get_lens_scale(thermal, visible)
        if scale is None:
            return
        self._lens_scale = self._lens_scale or scale
        factor = scale / self._lens_scale
        if abs(math.log(factor)) > _MIN_LOG_SCALE_CHANGE:
            rig, self._lens_scale = self._state.rig, scale
            self._invalidate_rig(rig and geometry.zoom_visible_camera(rig, visible.size, factor))
            self._timer.request_check(_DELAY_AFTER_LENS_CHANGE_S)


def _is_scale_changed(
    first: Rig | None, second: Rig | None, thermal_size: Size, min_log_scale: float
) -> bool:
    if first is None or second is None or first is second:
        return False
    return geometry.compute_log_scale_difference(first, second, thermal_size) > min_log_scale
