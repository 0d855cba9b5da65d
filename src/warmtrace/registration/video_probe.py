"""The fast path of video calibration: cameras on one gimbal that started together.

About a second of video decides it. Any other case is left to `VideoSampler`.
"""

from dataclasses import replace

from warmtrace.core.rig import Rig
from warmtrace.imaging.pyramid import compute_mean_side
from warmtrace.registration import time_offset
from warmtrace.registration.diagnostics import are_swapped
from warmtrace.registration.geometry import is_off_center, make_lens_guesses
from warmtrace.registration.image_pair import REFERENCE_SIDE_PX, CameraImage, ImagePair
from warmtrace.registration.segment import FrameSequence, Segment, read_frames
from warmtrace.registration.spatial.estimator import (
    UNROTATED_SEARCHES,
    estimate_rig,
    measure_rig_error_px,
)
from warmtrace.registration.state import RegistrationState
from warmtrace.registration.video_reader import VideoPairReader

MAX_LEG_ERROR_PX = 3.0
_PROBE_S = 1.0
_FRAME_COUNTS = (14, 30)  # slow video is read to these lengths in turn
_MARGIN_S = 0.3
_MARGIN_FRAMES = 4


def probe_video(reader: VideoPairReader) -> RegistrationState | None:
    # Time 0 needs no seek, which can cost seconds of decoding.
    start_s = reader.get_sample_times_s()[0] if reader.is_long else 0.0
    first = reader.visible.read(start_s, start_s)
    if first is None or first.images[0].is_low_contrast:
        return None
    for min_count in _FRAME_COUNTS:
        visible = reader.visible.read(start_s, start_s + _PROBE_S, min_count)
        if visible is None:
            return None
        segment = reader.read_segment(visible, max(_MARGIN_S, _MARGIN_FRAMES * visible.period_s))
        if segment and (state := _probe_segment(reader, segment)):
            return state
        if len(visible.images) != min_count:  # fast video, or its end
            break
    return None


def _probe_segment(reader: VideoPairReader, segment: Segment) -> RegistrationState | None:
    period_s = segment.period_s
    is_steady = time_offset.is_steady(segment.thermal)
    motion_offset_s = time_offset.find_small_offset(
        time_offset.score_camera_motion(segment, None), period_s
    )
    if motion_offset_s is None and not (is_steady or time_offset.is_stationary(segment.thermal)):
        return None
    assumed_offset_s = motion_offset_s or 0.0
    pairs = segment.get_image_pairs(assumed_offset_s, 1)
    frames = segment.thermal.sample_frame, segment.visible.sample_frame
    fit = estimate_rig(pairs, make_lens_guesses(*frames), UNROTATED_SEARCHES) if pairs else None
    if fit is None or not fit.is_conclusive or is_off_center(fit.rig):
        return None

    state = RegistrationState(fit, pairs[0], is_swapped=are_swapped(*frames))
    state.record_sample(pairs[0])
    offset_s = time_offset.find_small_offset(time_offset.score_segment(segment, fit.rig), period_s)
    if offset_s is None:
        offset_s = motion_offset_s
    if offset_s is None:
        return _verify_steady_flight(reader, segment, state) if is_steady else None
    state.offset_s, state.is_offset_measured = offset_s, True
    if abs(offset_s - assumed_offset_s) > segment.visible.period_s / 2:
        pairs, assumed_offset_s = segment.get_image_pairs(offset_s, 1), offset_s
        fit = estimate_rig(pairs, [fit.rig], ()) if pairs else None
    if fit is None or not fit.is_reliable:
        return None
    state.fit = replace(fit, rig=segment.remove_skew(fit.rig, assumed_offset_s, offset_s))
    return state


def _verify_steady_flight(
    reader: VideoPairReader, segment: Segment, state: RegistrationState
) -> RegistrationState | None:
    """Only a leg with another velocity can reveal an offset. Thermal is the cheaper to scan."""
    assert state.rig is not None
    for start_s in reader.get_sample_times_s()[1:]:
        leg = reader.thermal.read(start_s, start_s + _PROBE_S, _FRAME_COUNTS[0])
        if leg is None or not time_offset.is_steady(leg):
            return None
        if not time_offset.is_steady(segment.thermal, leg):
            state.is_offset_measured = _is_rig_valid_on_leg(reader, segment, leg, state.rig)
            return state if state.is_offset_measured else None
    return state


def _is_rig_valid_on_leg(
    reader: VideoPairReader, segment: Segment, leg: FrameSequence, rig: Rig
) -> bool:
    """Whether `rig` fits `leg` better than an offset of one frame would allow."""
    velocity_change = segment.thermal.velocities[:, 0].mean() - leg.velocities[:, 0].mean()
    one_frame_px = abs(velocity_change) * leg.period_s
    one_frame_px *= compute_mean_side(leg.size) / REFERENCE_SIDE_PX
    visible = next(read_frames(reader.visible_source, leg.times_s[0]), None)
    if visible is None:
        return False
    pair = ImagePair(leg.images[0], CameraImage(visible.grey))
    return measure_rig_error_px(pair, rig) < min(one_frame_px, MAX_LEG_ERROR_PX)
