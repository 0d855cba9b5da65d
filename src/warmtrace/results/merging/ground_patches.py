"""The distance between two tracks, measured by registering the ground around them.

Telemetry bias can move a point by 10 m between passes, and tiny figures all look alike. So each
track's surroundings are rectified to a north-up patch, with people masked out, and the patches are
cross-correlated.
"""

import math
import threading
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, partial
from typing import NamedTuple

import cv2
import numpy as np

from warmtrace.core import homography
from warmtrace.core.types import Array, ImageArray
from warmtrace.locate.rays import get_camera_rotation
from warmtrace.locate.scale import build_camera_matrix
from warmtrace.locate.tracks import get_ground_point
from warmtrace.storage import jpeg
from warmtrace.storage.database import Database
from warmtrace.storage.images import ImageKey, LocatedView, read_image_jpeg, read_located_views

_METERS_PER_PX = 0.25
_SIDE_PX = 96
_PADDED_SIDE_PX = 144
_MAX_SHIFT_PX = _PADDED_SIDE_PX - _SIDE_PX  # larger shifts wrap around
_NOISE_STD = 0.6  # gray levels; weaker detail is not texture
_MIN_TEXTURE_ENERGY = 500.0  # in pixels of full texture
_MIN_CORRELATION = 0.4
_MIN_REFINABLE_CORRELATION = 0.25
_ROTATION_STEP_DEG, _SCALE_STEP = 5.0, 0.08
_MAX_SECOND_PEAK_RATIO = 0.65  # roads, furrows and orchards align at many shifts
_PEAK_RADIUS_PX = 6
_REFINEMENT_STEPS = 2
_MASK_SIDE_PX = 32
_BOX_MARGINS_PX = np.array([-2, -2, 3, 3])
_BAND_PASS_STDS_PX = 1, 3
_ENERGY_WINDOW = (13, 13)


@dataclass(frozen=True, eq=False)
class GroundPatch:
    texture: Array  # square, centered on the person; 0 where masked or plain
    parallax: Array  # apparent displacement of a point 1 m high, in meters east and north

    @cached_property
    def is_textured(self) -> bool:
        return cv2.norm(self.texture, cv2.NORM_L2SQR) >= _MIN_TEXTURE_ENERGY

    @cached_property
    def descriptor(self) -> Array:
        """A unit vector, to shortlist patches for cross-correlation."""
        small = cv2.resize(
            self.texture, (_SIDE_PX // 4, _SIDE_PX // 4), interpolation=cv2.INTER_AREA
        )
        return small.ravel() / (np.linalg.norm(small) + 1e-6)

    def warp(self, degrees: float, scale: float) -> GroundPatch:
        matrix = cv2.getRotationMatrix2D(((_SIDE_PX - 1) / 2,) * 2, degrees, scale)
        return GroundPatch(
            cv2.warpAffine(self.texture, matrix, (_SIDE_PX, _SIDE_PX)), self.parallax
        )


class _Alignment(NamedTuple):
    correlation: float
    is_unique: bool
    distance_m: float


def measure_distance_m(first: GroundPatch, second: GroundPatch, is_thorough: bool) -> float | None:
    """Return the distance between the two people, or None without a unique alignment."""
    if not (first.is_textured and second.is_textured):
        return None
    align = partial(_align_patches, first, _compute_spectrum(first, _MAX_SHIFT_PX))
    best, degrees, scale = align(second), 0.0, 1.0
    # Each pass has its own compass and height errors, so hill-climb on rotation and scale.
    for _ in range(_REFINEMENT_STEPS):
        if best.is_unique or not (is_thorough or best.correlation >= _MIN_REFINABLE_CORRELATION):
            break
        steps = [(degrees + sign * _ROTATION_STEP_DEG, scale) for sign in (-1, 1)]
        steps += [(degrees, scale + sign * _SCALE_STEP) for sign in (-1, 1)]
        alignment, (degrees, scale) = max((align(second.warp(*step)), step) for step in steps)
        if alignment.correlation <= best.correlation:
            break
        best = alignment
    return best.distance_m if best.is_unique else None


def _compute_spectrum(patch: GroundPatch, inset: int = 0) -> Array:
    padded = np.zeros((_PADDED_SIDE_PX, _PADDED_SIDE_PX), np.float32)
    padded[inset : inset + _SIDE_PX, inset : inset + _SIDE_PX] = patch.texture
    return cv2.dft(padded)


def _align_patches(first: GroundPatch, spectrum: Array, second: GroundPatch) -> _Alignment:
    """`spectrum` is that of `first` inset by `_MAX_SHIFT_PX`, which is then the zero shift."""
    product = cv2.mulSpectrums(spectrum, _compute_spectrum(second), 0, conjB=True)
    span = 2 * _MAX_SHIFT_PX + 1
    correlations = cv2.idft(product, flags=cv2.DFT_SCALE, nonzeroRows=span)[:span, :span].copy()
    _, peak, _, (x, y) = cv2.minMaxLoc(correlations)
    cv2.circle(correlations, (x, y), _PEAK_RADIUS_PX, 0, -1)
    shift_x, shift_y = x - _MAX_SHIFT_PX, y - _MAX_SHIFT_PX
    energies = [
        cv2.norm(
            patch.texture[_get_overlap(sign * shift_y), _get_overlap(sign * shift_x)],
            cv2.NORM_L2SQR,
        )
        for patch, sign in ((first, 1), (second, -1))
    ]
    correlation = peak / math.sqrt(math.prod(energies) + 1)
    is_unique = correlation >= _MIN_CORRELATION and peak >= max(
        _MIN_TEXTURE_ENERGY, correlations.max() / _MAX_SECOND_PEAK_RATIO
    )
    return _Alignment(correlation, bool(is_unique), math.hypot(shift_x, shift_y) * _METERS_PER_PX)


def _get_overlap(shift: int) -> slice:
    return slice(max(shift, 0), _SIDE_PX + min(shift, 0))


class GroundPatchCache:
    """Builds patches from the stored images on demand. Thread-safe."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._database_lock = threading.Lock()
        self.get_patches = lru_cache(maxsize=300)(self._build_patches)
        self.get_descriptors = cache(
            lambda track: {c: patch.descriptor for c, patch in self.get_patches(track).items()}
        )
        self._get_image = lru_cache(maxsize=12)(self._decode_image)

    def _build_patches(self, track: int) -> dict[str, GroundPatch]:
        """Return a patch for each camera."""
        with self._database_lock:
            views = read_located_views(self._db, track)
        return {
            view.image_key.camera: patch for view in views if (patch := self._build_patch(view))
        }

    def _decode_image(self, key: ImageKey) -> ImageArray:
        with self._database_lock:
            data = read_image_jpeg(self._db, key)
        assert data is not None
        return jpeg.decode_jpeg(data, grayscale=True)

    def _build_patch(self, view: LocatedView) -> GroundPatch | None:
        pose, position = view.pose, view.fix.position
        if position is None or pose.lens is None or (rotation := get_camera_rotation(pose)) is None:
            return None
        width, height = view.size
        to_rays = rotation @ np.linalg.inv(build_camera_matrix(pose.lens, (width, height)))
        north, east, down = ray = to_rays @ (*get_ground_point(view.box, pose), 1)
        if down <= 0:
            return None
        scale = position.range_m * down / np.linalg.norm(ray) / _METERS_PER_PX
        parallax = np.array([east, north]) / down
        to_top_down = np.array([[0, scale, 0], [-scale, 0, 0], [0, 0, 1]]) @ to_rays
        center = _SIDE_PX / 2 - scale * parallax[0], _SIDE_PX / 2 + scale * parallax[1]
        to_patch = homography.make_translation(*center) @ to_top_down

        gray = self._get_image(view.image_key)
        from_stored = homography.make_scaling(width / gray.shape[1], height / gray.shape[0])
        doubled = homography.to_opencv(homography.make_scaling(2, 2) @ to_patch @ from_stored)
        rectified = cv2.warpPerspective(
            gray, doubled, (2 * _SIDE_PX,) * 2, borderMode=cv2.BORDER_REPLICATE
        )
        rectified = cv2.resize(
            rectified, (_SIDE_PX, _SIDE_PX), interpolation=cv2.INTER_AREA
        ).astype(np.float32)

        to_mask = homography.make_scaling(
            _MASK_SIDE_PX / width, _MASK_SIDE_PX / height
        ) @ np.linalg.inv(to_patch)
        mask = cv2.warpPerspective(
            np.ones((_MASK_SIDE_PX,) * 2, np.float32),
            homography.to_opencv(to_mask),
            (_SIDE_PX, _SIDE_PX),
            flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP,
        )
        people = np.array([view.box, *view.all_boxes])
        masked_boxes = homography.transform_boxes(to_patch, people) + _BOX_MARGINS_PX
        for left, top, right, bottom in (
            np.nan_to_num(masked_boxes).clip(0, _SIDE_PX).astype(int).tolist()
        ):
            mask[top:bottom, left:right] = 0
        return GroundPatch(_extract_texture(rectified, mask), parallax)


def _extract_texture(rectified: Array, mask: Array) -> Array:
    """Band-pass at about a meter and normalize locally, so that no hot object dominates."""

    def blur_masked(values: Array, sigma: float) -> Array:
        blurred, weight = (cv2.GaussianBlur(a, (0, 0), sigma) for a in (values * mask, mask))
        return blurred / (weight + 1e-6)

    fine, coarse = (blur_masked(rectified, std_px) for std_px in _BAND_PASS_STDS_PX)
    detail = (fine - coarse) * mask
    local_energy = cv2.blur(detail * detail, _ENERGY_WINDOW)
    return detail / np.sqrt(local_energy + _NOISE_STD**2)
