"""Fitting a rig to as few pairs of photos as possible."""

from collections.abc import Iterator
from itertools import islice

from warmtrace.core.frame import Frame
from warmtrace.core.rig import Rig
from warmtrace.footage.pairing import pair_frames
from warmtrace.footage.source import Source
from warmtrace.registration.diagnostics import are_swapped
from warmtrace.registration.geometry import make_lens_guesses
from warmtrace.registration.image_pair import CameraImage, ImagePair
from warmtrace.registration.segment import read_frames
from warmtrace.registration.spatial.estimator import ALL_SEARCHES, UNROTATED_SEARCHES, estimate_rig
from warmtrace.registration.state import SAMPLE_FRACTIONS, RegistrationState

_MAX_PAIR_COUNT = 5
_MAX_PHOTOS_PER_POSITION = 12


def sample_photos(thermal: Source, visible: Source) -> RegistrationState:
    state = RegistrationState()
    lens_guesses: list[Rig] = []
    for frames in _read_sample_pairs(thermal, visible):
        state.record_sample(pair := ImagePair.from_frames(*frames))
        if not pair.has_texture:
            continue
        if not state.pairs:
            state.is_swapped = are_swapped(*frames)
        lens_guesses = make_lens_guesses(*frames)
        guesses = [state.rig, *lens_guesses] if state.rig else lens_guesses
        searches = UNROTATED_SEARCHES if state.pairs else ALL_SEARCHES
        state.record_fit(estimate_rig([pair], guesses, searches), pair)
        state.pairs.append(pair)
        if state.fit and state.fit.is_conclusive:
            return state
    state.fit_jointly(lens_guesses)
    if not state.thermal_samples:  # no photo has a readable counterpart
        state.thermal_samples = [CameraImage(f.grey) for f in islice(read_frames(thermal, 0), 1)]
        state.visible_samples = [CameraImage(f.grey) for f in islice(read_frames(visible, 0), 1)]
    return state


def _read_sample_pairs(thermal: Source, visible: Source) -> Iterator[tuple[Frame, Frame]]:
    photo_count = min(thermal.frame_count or 1, visible.frame_count or 1)
    duration_s = min(thermal.duration_s or photo_count, visible.duration_s or photo_count)
    if photo_count <= 2 * _MAX_PAIR_COUNT:
        positions = [(0.0, _MAX_PAIR_COUNT)]
    else:
        fractions = (*SAMPLE_FRACTIONS[: _MAX_PAIR_COUNT - 1], 0)
        positions = [(fraction * duration_s, 1) for fraction in fractions]
    for start_s, pair_count in positions:
        pairs = pair_frames(read_frames(thermal, start_s), read_frames(visible, start_s))
        complete_pairs = (
            (pair.thermal, pair.visible)
            for pair in islice(pairs, _MAX_PHOTOS_PER_POSITION)
            if pair.thermal and pair.visible
        )
        yield from islice(complete_pairs, pair_count)
