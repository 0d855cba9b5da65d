"""Estimating a rig from images alone: coarse search, voting, then coarse-to-fine refinement."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from warmtrace.core.homography import make_scaling
from warmtrace.core.rig import Rig
from warmtrace.registration.geometry import compute_rig_distance_px
from warmtrace.registration.image_pair import ImagePair
from warmtrace.registration.spatial.block_matching import BlockLayout, match_blocks
from warmtrace.registration.spatial.coarse_search import FOV_RATIOS, SearchSpace, search_coarse
from warmtrace.registration.spatial.model_fit import fit_model

# Acceptance
_RELIABLE_Z_SCORE = 7.5  # a whole search of unrelated images reaches about 4.5, seldom 6.5
_CONCLUSIVE_Z_SCORE = 10.0  # no further guess is tried
_MAX_STD_PX = 2.5

# Coarse search, with the most probable and cheapest spaces first
_IS_COMMON_RATIO = (FOV_RATIOS > 0.7) & (FOV_RATIOS < 2.3)
_ROTATIONS_DEG = (-8, -4, 0, 4, 8)
ALL_SEARCHES = (
    SearchSpace(FOV_RATIOS[_IS_COMMON_RATIO], (0,), 64),
    SearchSpace(FOV_RATIOS[~_IS_COMMON_RATIO], (0,), 64),
    SearchSpace(FOV_RATIOS[_IS_COMMON_RATIO], _ROTATIONS_DEG, 92),
    SearchSpace(FOV_RATIOS[~_IS_COMMON_RATIO], _ROTATIONS_DEG, 92),
)
UNROTATED_SEARCHES = ALL_SEARCHES[:2]
_MAX_SEARCHED_PAIRS = 3
_BASE_GUESS_COUNT = 3  # per search space, plus one per rotation
_REFINED_GUESS_COUNT = 2

# Refinement
_COARSE_LAYOUT = BlockLayout(grid_side_px=130, blocks_per_side=11)
_FINE_LAYOUT = BlockLayout(grid_side_px=280, blocks_per_side=14)
_MIN_REFINED_Z_SCORE = 4.0
_ITERATION_COUNT = 3
_FIRST_FINE_ITERATION_COUNT = 4
_CONVERGED_GRID_PX = 0.2
_MIN_FINE_Z_SCORE_RATIO = 0.6  # below this fraction of the coarse z-score, the coarse fit is kept


@dataclass(frozen=True)
class RigFit:
    rig: Rig
    z_score: float  # see `BlockMatches.compute_z_score`
    inlier_count: int
    block_count: int
    std_px: float  # see `ModelFit.std_px`

    @property
    def is_reliable(self) -> bool:
        return self.z_score >= _RELIABLE_Z_SCORE and self.std_px <= _MAX_STD_PX

    @property
    def is_conclusive(self) -> bool:
        return self.is_reliable and self.z_score >= _CONCLUSIVE_Z_SCORE

    @property
    def rank(self) -> tuple[bool, float]:
        return self.is_reliable, self.z_score


def estimate_rig(
    pairs: Sequence[ImagePair],
    guesses: Sequence[Rig] = (),
    searches: Sequence[SearchSpace] = ALL_SEARCHES,
) -> RigFit | None:
    """The best joint fit, reliable or not, to `pairs`, which must have equal sizes."""
    best = None
    for batch in _generate_guesses(pairs, guesses, searches):
        votes = []
        for guess in batch:
            if matches := match_blocks(pairs, guess, _COARSE_LAYOUT):
                correction, z_score = matches.vote_on_similarity()
                votes.append((Rig(guess.thermal_to_visible @ correction), z_score))
                if z_score >= _CONCLUSIVE_Z_SCORE:
                    break
        for rig, z_score in sorted(votes, key=lambda vote: -vote[1])[:_REFINED_GUESS_COUNT]:
            if best and z_score < _MIN_REFINED_Z_SCORE:
                break
            fit = refine_rig(pairs, rig)
            if fit and (best is None or fit.rank > best.rank):
                best = fit
            if best and best.is_conclusive:
                return best
    return best


def refine_rig(pairs: Sequence[ImagePair], rig: Rig) -> RigFit | None:
    """Refine a `rig` whose error is within a few percent of the image size."""
    coarse = _iterate_fit(pairs, rig, _COARSE_LAYOUT)
    if coarse is None or coarse.z_score < _MIN_REFINED_Z_SCORE:
        return coarse
    fine = _iterate_fit(pairs, coarse.rig, _FINE_LAYOUT, _FIRST_FINE_ITERATION_COUNT)
    # Strong distortion moves the corners beyond the fine blocks' search radius.
    if fine and fine.rig.lenses and (distorted := _iterate_fit(pairs, fine.rig, _COARSE_LAYOUT)):
        refitted = _iterate_fit(pairs, distorted.rig, _FINE_LAYOUT)
        fine = refitted if refitted and refitted.z_score > fine.z_score else fine
    # A chance match seldom recurs at the fine scale, so a coarse-only match is discounted.
    fine_z_score = fine.z_score if fine else 0.0
    z_score = max(fine_z_score, math.hypot(coarse.z_score, fine_z_score) / math.sqrt(2))
    # Blur, parallax or darkness can leave the fine scale uninformative.
    is_fine_usable = fine_z_score >= _MIN_FINE_Z_SCORE_RATIO * coarse.z_score
    return replace(fine if fine and is_fine_usable else coarse, z_score=z_score)


def measure_rig_error_px(pair: ImagePair, rig: Rig) -> float:
    """The distance from `rig` to the rig that fits `pair`; infinite without a reliable fit."""
    fit = refine_rig([pair], rig)
    if fit is None or not fit.is_reliable:
        return math.inf
    return compute_rig_distance_px(rig, fit.rig, pair.sizes)


def _iterate_fit(
    pairs: Sequence[ImagePair], rig: Rig, layout: BlockLayout, count: int = _ITERATION_COUNT
) -> RigFit | None:
    """Alternate block matching and model fitting, at most `count` times."""
    matches = match_blocks(pairs, rig, layout)
    for _ in range(count):
        if matches is None:
            return None
        similarity_only = layout == _COARSE_LAYOUT and rig.lenses is None
        model = fit_model(matches, pairs[0].sizes, similarity_only)
        points = matches.thermal_centers
        changes = model.rig.points_to_thermal(rig.points_to_visible(points)) - points
        rig = model.rig
        if np.hypot(*changes.T).mean() / matches.grid.pixel_size < _CONVERGED_GRID_PX:
            break
        matches = match_blocks(pairs, rig, layout)
    if matches is None:
        return None
    z_score = matches.compute_z_score()
    return RigFit(rig, z_score, model.inlier_count, len(matches.centers), model.std_px)


def _generate_guesses(
    pairs: Sequence[ImagePair], guesses: Sequence[Rig], searches: Sequence[SearchSpace]
) -> Iterator[list[Rig]]:
    """Batches of initial rigs: first `guesses` and equal fields of view, then each search's."""
    thermal_size, visible_size = pairs[0].sizes
    yield [*guesses, Rig(make_scaling(*np.divide(visible_size, thermal_size)))]
    for space in searches:
        count = _BASE_GUESS_COUNT + len(space.rotations_deg)
        yield [Rig(guess) for guess in search_coarse(pairs[:_MAX_SEARCHED_PAIRS], space, count)]
