"""Initial guesses for a rig, by FFT cross-correlation over a range of scales and rotations."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from warmtrace.core.homography import from_opencv, make_scaling, make_translation, transform_points
from warmtrace.core.types import Array, Homography
from warmtrace.imaging.pyramid import ImagePyramid, compute_mean_side
from warmtrace.registration.image_pair import ImagePair
from warmtrace.registration.spatial.orientation_field import compute_orientation_field

# The ratio of the visible field of view to the thermal, from 1/4.3 to 4.3. At this spacing the
# nearest ratio is about one pixel off at the searched resolutions.
FOV_RATIOS = 1.05 ** np.arange(-30, 31)
_MAX_OVERHANG = 0.3  # fraction of the narrower view that may lie outside the wider
_MIN_SHIFT_COUNT = 4
_CONCENTRIC_BONUS = 1.0  # standard deviations; cameras on one gimbal share an optical axis
_CONCENTRIC_RADIUS_PX = 3  # times (1 + the ratio)
_COMPARED_POINTS = np.array([[0.15, 0.15], [0.85, 0.85]])  # fractions of the thermal image
_DUPLICATE_DISTANCE = 0.05  # of the distance between those points


@dataclass(frozen=True)
class SearchSpace:
    fov_ratios: Array
    rotations_deg: tuple[float, ...]
    side_px: int  # the narrower view is reduced to this mean side


def search_coarse(pairs: Sequence[ImagePair], space: SearchSpace, count: int) -> list[Homography]:
    """The `count` best distinct thermal-to-visible guesses, with scores summed over `pairs`."""
    ratios = space.fov_ratios
    candidates = _correlate_scales(pairs, replace(space, fov_ratios=ratios[ratios >= 1]))
    reversed_pairs = [(visible, thermal) for thermal, visible in pairs]
    reversed_space = replace(space, fov_ratios=1 / ratios[ratios < 1])
    for score, guess in _correlate_scales(reversed_pairs, reversed_space):
        candidates.append((score, np.linalg.inv(guess)))
    candidates.sort(key=lambda candidate: -candidate[0])

    points = _COMPARED_POINTS * pairs[0].thermal.size
    guesses: list[Homography] = []
    for _, guess in candidates:
        mapped = transform_points(guess, points)
        min_distance = _DUPLICATE_DISTANCE * np.linalg.norm(mapped[1] - mapped[0])
        if all(np.abs(transform_points(g, points) - mapped).max() > min_distance for g in guesses):
            guesses.append(guess)
            if len(guesses) == count:
                break
    return guesses


def _correlate_scales(
    pairs: Sequence[tuple[ImagePyramid, ImagePyramid]], space: SearchSpace
) -> list[tuple[float, Homography]]:
    """The best score and narrow-to-wide map at each ratio and rotation. Pairs are narrow, wide."""
    narrow_size, wide_size = pairs[0][0].size, pairs[0][1].size
    narrow_scale = space.side_px / compute_mean_side(narrow_size)
    templates = [compute_orientation_field(narrow.resize_by(narrow_scale)) for narrow, _ in pairs]
    height, width = templates[0].shape[:2]
    to_template = make_scaling(width / narrow_size[0], height / narrow_size[1])
    rotated = [_rotate_fields(templates, degrees) for degrees in space.rotations_deg]
    left, top = int(_MAX_OVERHANG * width), int(_MAX_OVERHANG * height)

    candidates = []
    fft_shape, template_spectra = (0, 0), []
    for ratio in np.sort(space.fov_ratios):
        wide_scale = ratio * space.side_px / compute_mean_side(wide_size)
        fields = [compute_orientation_field(wide.resize_by(wide_scale)) for _, wide in pairs]
        rows, columns = fields[0].shape[:2]
        shift_counts = (rows - height + 2 * top + 1, columns - width + 2 * left + 1)
        if min(shift_counts) < _MIN_SHIFT_COUNT:
            continue
        if rows + top > fft_shape[0] or columns + left > fft_shape[1]:
            fft_shape = (
                _get_fft_length(max(rows + top, height)),
                _get_fft_length(max(columns + left, width)),
            )
            template_spectra = [
                [_compute_spectrum(field, fft_shape, 0, 0) for field in rotated_fields]
                for _, rotated_fields in rotated
            ]
        spectra = [_compute_spectrum(field, fft_shape, left, top) for field in fields]
        to_wide = make_scaling(wide_size[0] / columns, wide_size[1] / rows)
        y, x = shift_counts[0] // 2, shift_counts[1] // 2
        radius = int(_CONCENTRIC_RADIUS_PX + _CONCENTRIC_RADIUS_PX * ratio)
        center = np.s_[max(y - radius, 0) : y + radius + 1, max(x - radius, 0) : x + radius + 1]
        for (rotation, _), rotated_spectra in zip(rotated, template_spectra, strict=True):
            product = cv2.mulSpectrums(spectra[0], rotated_spectra[0], 0, conjB=True)
            for spectrum, template in zip(spectra[1:], rotated_spectra[1:], strict=True):
                product += cv2.mulSpectrums(spectrum, template, 0, conjB=True)
            scores = cv2.idft(product)[: shift_counts[0], : shift_counts[1], 0]
            scores = scores / (scores.std() + 1e-6)
            scores[center] += _CONCENTRIC_BONUS
            _, best_score, _, (best_x, best_y) = cv2.minMaxLoc(scores)
            shift = make_translation(best_x - left, best_y - top)
            candidates.append((best_score, to_wide @ shift @ rotation @ to_template))
    return candidates


def _rotate_fields(fields: list[Array], degrees: float) -> tuple[Homography, list[Array]]:
    height, width = fields[0].shape[:2]
    rotation = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), degrees, 1)
    double_rotation = rotation[:, :2] @ rotation[:, :2]  # the field's vectors have doubled angles
    rotated = [
        cv2.transform(cv2.warpAffine(field, rotation, (width, height)), double_rotation)
        for field in fields
    ]
    return from_opencv(np.vstack([rotation, [0, 0, 1]])), rotated


def _get_fft_length(min_length: int) -> int:
    """A fast FFT length, from a sparse series so that template spectra can be reused."""
    lengths = (base << power for base in (8, 10, 12) for power in range(12))
    return min(length for length in lengths if length >= min_length)


def _compute_spectrum(field: Array, shape: tuple[int, int], left: int, top: int) -> Array:
    padded = np.zeros((*shape, 2), np.float32)
    padded[top : top + field.shape[0], left : left + field.shape[1]] = field
    return cv2.dft(padded, nonzeroRows=top + field.shape[0])
