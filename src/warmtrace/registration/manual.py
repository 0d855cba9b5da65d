"""A rig from point correspondences, lens parameters, or both."""

import math
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from warmtrace.core.errors import InputError
from warmtrace.core.homography import transform_points
from warmtrace.core.rig import CameraIntrinsics, LensPair, Rig, Size
from warmtrace.core.types import Array, Homography
from warmtrace.motion.interpolation import make_similarity
from warmtrace.registration.geometry import normalize_homography
from warmtrace.registration.spatial.model_fit import fit_nearest_homography

# Points. Errors are in thermal pixels.
_POINT_STD_PX = 1.5
_MAX_SIMILARITY_ERROR_PX = 2 * _POINT_STD_PX
_MAX_POINT_ERROR_PX = 6.0
_MIN_POINT_EXTENT = 0.1  # of the thermal image's shorter side
_MIN_HOMOGRAPHY_POINT_COUNT = 4
_MIN_POINT_AXIS_RATIO = 0.1  # below this the points are collinear

# Lens files
_MAX_ASPECT_DIFFERENCE = 0.01
_MAX_PRINCIPAL_POINT_OFFSET = 0.15  # of the image size
_MIN_FOCAL_LENGTH = 0.05  # of the image width
_DISTORTION_COUNT = 5


def make_rig_from_lenses(thermal: CameraIntrinsics, visible: CameraIntrinsics) -> Rig:
    """Kümmerle et al.'s model: the cameras share one optical center and one axis."""
    ideal = visible.matrix @ np.linalg.inv(thermal.matrix)
    return _make_lens_rig(LensPair(thermal, visible, ideal))


def fit_rig_to_points(
    points: Array,
    sizes: tuple[Size, Size],
    lenses: tuple[CameraIntrinsics, CameraIntrinsics] | None = None,
) -> Rig:
    """The simplest map that fits `points`: rows of thermal x, y and visible x, y."""
    _validate_points(points, sizes)
    thermal, visible = points[:, :2], points[:, 2:]
    nominal = np.eye(3)
    if lenses:  # the points then determine only the cameras' relative rotation
        nominal = lenses[1].matrix @ np.linalg.inv(lenses[0].matrix)
        thermal = lenses[0].undistort(thermal)
        visible = transform_points(np.linalg.inv(nominal), lenses[1].undistort(visible))

    to_thermal = make_similarity(*np.polyfit(visible @ (1, 1j), thermal @ (1, 1j), 1))
    errors = np.hypot(*(transform_points(to_thermal, visible) - thermal).T)
    if errors.max() > _MAX_SIMILARITY_ERROR_PX and len(points) >= _MIN_HOMOGRAPHY_POINT_COUNT:
        to_thermal = _fit_homography(visible, thermal)
        errors = np.hypot(*(transform_points(to_thermal, visible) - thermal).T)
    if errors.max() > _MAX_POINT_ERROR_PX:
        raise InputError(
            f"--point: the points are inconsistent; number {errors.argmax() + 1} has the largest "
            f"error, {errors.max():.0f} thermal px"
        )
    try:
        matrix = normalize_homography(nominal @ np.linalg.inv(to_thermal))
    except ValueError as error:
        raise InputError(f"--point: {error}") from None
    rig = _make_lens_rig(LensPair(*lenses, matrix)) if lenses else Rig(matrix, sizes=sizes)
    return replace(rig, error_px=max(float(np.sqrt(np.mean(errors**2))), _POINT_STD_PX))


def compute_parallax_px(focal_px: float, baseline_m: float, depth_m: float) -> float:
    """The error of assuming one optical center (Kümmerle et al., equation 1)."""
    return focal_px * baseline_m / depth_m


def compute_min_depth_m(focal_px: float, baseline_m: float) -> float:
    """The depth beyond which the parallax is under one pixel (their equation 2)."""
    return focal_px * baseline_m


def read_lens(path: Path, size: Size) -> CameraIntrinsics:
    """The intrinsics in a lens file, scaled to images of `size`."""
    from warmtrace.registration.rig_schema import LensFile

    file = LensFile.read_file(path)
    width, height = file_size = np.array(file.size or size)
    scale = size / file_size
    if abs(scale[0] / scale[1] - 1) > _MAX_ASPECT_DIFFERENCE:
        raise InputError(
            f"{path}: size {width}x{height} has another aspect ratio than the "
            f"{size[0]}x{size[1]} images"
        )
    principal_point = file_size / 2
    if file.camera_matrix:
        matrix = np.reshape(file.camera_matrix, (3, 3))
        focal_px, principal_point = matrix.diagonal()[:2], matrix[:2, 2] + 0.5
        if (np.abs(principal_point / file_size - 0.5) > _MAX_PRINCIPAL_POINT_OFFSET).any():
            raise InputError(
                f"{path}: the principal point is far from the center of a {width}x{height} image; "
                'add the "size": [width, height] that the lens was calibrated at'
            )
    elif file.focal_mm and file.pixel_um:
        focal_px = np.full(2, file.focal_mm / (file.pixel_um / 1000))
    elif file.fov_deg:
        focal_px = np.full(2, width / 2 / math.tan(math.radians(file.fov_deg) / 2))
    else:
        raise InputError(f"{path}: expected camera_matrix, focal_mm with pixel_um, or fov_deg")
    if focal_px.min() <= _MIN_FOCAL_LENGTH * width:
        raise InputError(f"{path}: implausible focal length {focal_px.min():g} px; check the units")
    if any(file.distortion[_DISTORTION_COUNT:]):
        raise InputError(f"{path}: distortion: only k1, k2, p1, p2 and k3 are supported")
    distortion = (*file.distortion, *[0.0] * _DISTORTION_COUNT)[:_DISTORTION_COUNT]
    (focal_x, focal_y), (x, y) = (focal_px * scale).tolist(), (principal_point * scale).tolist()
    return CameraIntrinsics(size, (focal_x, focal_y), (x, y), distortion)


def _validate_points(points: Array, sizes: tuple[Size, Size]) -> None:
    if len(points) < 2:
        raise InputError("--point: at least two are needed, and six allow an outlier to be found")
    is_outside = ~((points >= 0) & (points <= np.ravel(sizes))).all(1)
    if is_outside.any():
        raise InputError(
            f"--point number {is_outside.argmax() + 1} is outside the images: give thermal x,y "
            "({}x{}) and then visible x,y ({}x{})".format(*sizes[0], *sizes[1])
        )
    extents = np.ptp(points, axis=0)
    if min(extents[:2].max(), extents[2:].max()) < _MIN_POINT_EXTENT * min(sizes[0]):
        raise InputError("--point: the points are too close together; spread them over the image")


def _make_lens_rig(lenses: LensPair) -> Rig:
    sizes = (lenses.thermal.size, lenses.visible.size)
    if not any(lenses.thermal.distortion + lenses.visible.distortion):
        return Rig(lenses.ideal_thermal_to_visible, sizes=sizes)
    return Rig(fit_nearest_homography(lenses), lenses=lenses, sizes=sizes)


def _fit_homography(source: Array, target: Array) -> Homography:
    major, minor = np.linalg.svd(target - target.mean(0), compute_uv=False)
    is_collinear = minor <= _MIN_POINT_AXIS_RATIO * major
    matrix = None if is_collinear else cv2.findHomography(source, target)[0]
    if matrix is None:
        raise InputError("--point: the points are collinear; spread them over the image")
    return matrix
