"""`warmtrace calibrate`: build a rig, check it against the footage, and save it with an overlay."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from warmtrace.core.errors import InputError
from warmtrace.core.frame import Frame
from warmtrace.core.rig import CameraIntrinsics, Rig
from warmtrace.core.types import ImageArray
from warmtrace.footage.source import Source
from warmtrace.imaging.pyramid import compute_mean_side
from warmtrace.registration import manual
from warmtrace.registration.calibrate import Calibration, calibrate_rig
from warmtrace.registration.geometry import compute_rig_distance_px
from warmtrace.registration.image_pair import ImagePair
from warmtrace.registration.rig_file import rig_to_json
from warmtrace.registration.spatial.common_grid import CommonGrid

_MAX_RIG_DISTANCE_PX = 4.0  # between a given rig and the footage's
_REPORTED_DEPTHS_M = (10, 30, 100)

# The overlay
_OVERLAY_SIDE_PX = 640
_EDGE_COLOR_BGR = (0, 110, 255)
_EDGE_SIGMA_PX = 1.5
_EDGE_QUANTILE = 0.93
_MIN_EDGE_GRADIENT = 8
_HYSTERESIS_RATIO = 0.7


@dataclass(frozen=True)
class CalibrationInputs:
    """Optional prior knowledge of the cameras."""

    points: tuple[tuple[float, ...], ...] = ()  # thermal x, y and visible x, y
    lens_files: tuple[Path, Path] | None = None  # thermal, visible
    baseline_m: float | None = None


@dataclass(frozen=True)
class SavedCalibration:
    content: dict[str, Any]  # of the rig file
    overlay_path: Path
    warnings: list[str]


def save_calibration(
    thermal: Source, visible: Source, inputs: CalibrationInputs, path: Path
) -> SavedCalibration:
    """Without a reliable or given rig, raises InputError and writes nothing."""
    if thermal.is_live or visible.is_live:
        raise InputError("calibrate needs recorded footage; `track` fits a stream as it runs")
    if path.suffix.lower() != ".json":
        raise InputError(f"{path}: a rig's file name must end in .json")
    frames = _read_first_frame(thermal), _read_first_frame(visible)
    sizes = (frames[0].size, frames[1].size)
    lenses = None
    if files := inputs.lens_files:
        lenses = (manual.read_lens(files[0], sizes[0]), manual.read_lens(files[1], sizes[1]))
    given_rig, origin = None, "footage"
    if inputs.points:
        given_rig = manual.fit_rig_to_points(np.array(inputs.points), sizes, lenses)
        origin = "points"
    elif lenses:
        given_rig, origin = manual.make_rig_from_lenses(*lenses), "lenses"

    calibration = calibrate_rig(thermal, visible)
    rig, warnings = _select_rig(given_rig, calibration)
    content = rig_to_json(rig)
    content |= {"origin": origin, "time_offset_measured": calibration.is_offset_measured}
    if given_rig is None and (fit := calibration.fit):
        content["quality"] = {
            "trusted": True,
            "evidence": round(fit.z_score, 1),
            "agreeing_blocks": fit.inlier_count,
            "blocks": fit.block_count,
        }
    if inputs.baseline_m is not None:
        if focal_px := _get_focal_px(frames[0], lenses[0] if lenses else None):
            content |= _describe_parallax(focal_px, inputs.baseline_m)
        else:
            warnings.append("no minimum depth: the thermal focal length is unknown; give lenses")

    overlay = draw_overlay(calibration.image_pair or ImagePair.from_frames(*frames), rig)
    overlay_path = path.with_name(f"{path.stem}-overlay.png")
    path.parent.mkdir(parents=True, exist_ok=True)
    overlay_path.write_bytes(cv2.imencode(".png", overlay)[1].tobytes())
    lines = (f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in content.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    return SavedCalibration(content, overlay_path, warnings)


def draw_overlay(pair: ImagePair, rig: Rig) -> ImageArray:
    """The thermal image, beside the warped visible image with the thermal edges drawn on it."""
    width, height = pair.thermal.size
    pixel_size = compute_mean_side(pair.thermal.size) / _OVERLAY_SIDE_PX
    grid = CommonGrid(np.zeros(2), pixel_size, (int(width / pixel_size), int(height / pixel_size)))
    thermal = cv2.normalize(grid.warp_thermal(pair.thermal), None, 0, 255, cv2.NORM_MINMAX)
    (visible,) = grid.warp_visible([pair.visible], rig)
    visible_points = rig.points_to_visible(grid.to_thermal(np.indices(grid.size).T + 0.5))
    visible[~((visible_points >= 0) & (visible_points <= pair.visible.size)).all(2)] = 0

    gradients = cv2.spatialGradient(cv2.GaussianBlur(thermal, (0, 0), _EDGE_SIGMA_PX))
    threshold = max(float(np.quantile(np.hypot(*gradients), _EDGE_QUANTILE)), _MIN_EDGE_GRADIENT)
    edges = cv2.Canny(*gradients, _HYSTERESIS_RATIO * threshold, threshold, L2gradient=True)
    annotated = cv2.cvtColor(visible, cv2.COLOR_GRAY2BGR)
    annotated[edges > 0] = _EDGE_COLOR_BGR
    return np.hstack([cv2.cvtColor(thermal, cv2.COLOR_GRAY2BGR), annotated])


def _read_first_frame(source: Source) -> Frame:
    for frame in source.read_frames():
        return frame
    raise InputError(f"{source.label}: contains no image")


def _get_focal_px(frame: Frame, lens: CameraIntrinsics | None) -> float | None:
    if lens:
        return lens.focal_px[0]
    return frame.pose.lens.focal_px(*frame.size) if frame.pose and frame.pose.lens else None


def _describe_parallax(focal_px: float, baseline_m: float) -> dict[str, Any]:
    return {
        "min_depth_m": round(manual.compute_min_depth_m(focal_px, baseline_m), 1),
        "parallax_px": {
            f"{depth_m} m": round(manual.compute_parallax_px(focal_px, baseline_m, depth_m), 2)
            for depth_m in _REPORTED_DEPTHS_M
        },
    }


def _select_rig(given_rig: Rig | None, calibration: Calibration) -> tuple[Rig, list[str]]:
    """The rig to save, and warnings."""
    causes = [item.cause for item in calibration.get_diagnostics(given_rig is not None)]
    if given_rig is None:
        if calibration.rig is None or calibration.is_swapped:
            remedy = "exchange them" if calibration.is_swapped else "try other footage, or --point"
            raise InputError(f"{'; '.join(causes)}. No rig was saved: {remedy}")
        return calibration.rig, calibration.get_warnings()
    rig = replace(given_rig, time_offset_s=calibration.time_offset_s)
    if calibration.rig is None:
        return rig, [*causes, "the footage cannot confirm this rig: judge it by the overlay"]
    assert rig.sizes is not None
    distance_px = compute_rig_distance_px(calibration.rig, rig, rig.sizes)
    if distance_px <= _MAX_RIG_DISTANCE_PX:
        return rig, causes
    warning = (
        f"this rig is {distance_px:.0f} thermal px from the one that the footage shows: "
        "look at the overlay, or calibrate from the footage alone"
    )
    return replace(rig, error_px=distance_px), [*causes, warning]
