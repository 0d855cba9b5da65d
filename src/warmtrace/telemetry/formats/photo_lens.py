"""A photo's lens, from a factory calibration, a field of view or a focal length."""

import math
from dataclasses import replace

from warmtrace.core.pose import Lens
from warmtrace.telemetry.formats.photo_tags import PhotoTags
from warmtrace.telemetry.lenses import MAX_FOV_DEG, allow_for_sensor_crop, make_zoomed_lens

_THERMAL_ASPECT = 1.25
_CALIBRATED_FOCAL_ERROR = 0.005
_MAX_CALIBRATION_MISMATCH = 0.2  # to the nominal focal length
_MAX_CENTER_OFFSET = 0.05  # as a fraction of the image's size

# By lowercase EXIF model: the sensor's width in mm, and the focal length if the file has none.
_THERMAL_SENSORS_MM = {
    **dict.fromkeys(["xt2", "flir", "zenmusext2"], (10.88, math.nan)),
    **dict.fromkeys(["mavic2-enterprise-advanced", "m2ea"], (7.68, 9.12)),
    **dict.fromkeys(["xt709", "xl709"], (7.68, 13.0)),  # Autel EVO II 640T
    "xl715": (7.68, 9.1),  # Autel EVO Lite 640T
    **dict.fromkeys(["x2 narrow", "x2e", "x2d"], (3.84, 9.1)),  # Skydio X2
    **dict.fromkeys(["vt300-z_40ir", "vt300-l_40ir"], (7.68, 13.6)),  # Skydio X10
}


def read_lens(tags: PhotoTags) -> Lens | None:
    if 0 < (fov_deg := tags.get_number("xmp.CameraHorizontalFOV") or 0) < MAX_FOV_DEG:
        return Lens.from_fov(fov_deg, *tags.size)
    zoom = tags.get_number("DigitalZoomRatio") or 1
    is_thermal = tags.size[0] / tags.size[1] == _THERMAL_ASPECT
    if zoom > 1.01 and is_thermal and tags.make.startswith("autel"):
        return None  # some models enlarge the whole image where others crop it
    equivalent_mm = tags.get_number("FocalLengthIn35mmFilm") or 0
    if equivalent_mm <= 0 and is_thermal:
        equivalent_mm = _compute_thermal_equivalent_mm(tags)
    nominal = make_zoomed_lens(equivalent_mm, zoom) if equivalent_mm > 0 else None
    calibrated = None if zoom > 1.01 else _read_dji_calibration(tags) or _read_skydio_lens(tags)
    if calibrated and (
        nominal is None
        or abs(calibrated.focal_diagonals / nominal.focal_diagonals - 1) < _MAX_CALIBRATION_MISMATCH
    ):
        return calibrated
    return nominal and allow_for_sensor_crop(nominal, tags.size)


def _compute_thermal_equivalent_mm(tags: PhotoTags) -> float:
    """Return the 35 mm equivalent focal length; NaN for an unknown sensor."""
    width_mm, default_mm = _THERMAL_SENSORS_MM.get(tags.model, (math.nan, math.nan))
    if tags.size[0] < 640 and math.isnan(default_mm):
        return math.nan  # the XT also came with a smaller sensor
    focal_px = (tags.get_number("FocalLength") or default_mm) / width_mm * tags.size[0]
    return focal_px / Lens.from_35mm(1).focal_px(*tags.size)


def _read_dji_calibration(tags: PhotoTags) -> Lens | None:
    """`DewarpData` is "date;fx,fy,cx,cy,k1,k2,p1,p2,k3", with cx and cy from the image center."""
    try:
        values = [float(v) for v in tags.get_text("xmp.DewarpData").rpartition(";")[2].split(",")]
        focal_x, focal_y, offset_x, offset_y, k1, k2, p1, p2, k3 = values
    except ValueError:
        return None
    if not (math.isfinite(sum(values)) and min(focal_x, focal_y) > 0):
        return None
    # The values are in the pixels of the original, which may have been resized since.
    width, height = tags.size
    center_x, center_y = (tags.get_number(f"xmp.CalibratedOpticalCenter{a}") or 0 for a in "XY")
    scale = 1.0
    if center_x > 0 and center_y > 0:
        scale = max(width / (2 * center_x), height / (2 * center_y))
    elif (original_width := tags.get_number("ExifImageWidth") or 0) > 0:
        scale = width / original_width
    scale /= math.hypot(width, height)
    lens = Lens(scale * (focal_x + focal_y) / 2)
    if tags.get_number("xmp.DewarpFlag") == 1:  # the camera has already removed the distortion
        return lens
    return replace(
        lens,
        focal_error=_CALIBRATED_FOCAL_ERROR,
        k1=k1,
        k2=k2,
        k3=k3,
        p1=p1,
        p2=p2,
        offset_x=scale * offset_x,
        offset_y=scale * offset_y,
    )


def _read_skydio_lens(tags: PhotoTags) -> Lens | None:
    """Thermal photos carry the color camera's calibration, whose center gives that away."""
    focal_px = tags.get_number("xmp.CalibratedFocalLength.X") or 0
    centers = (tags.get_number(f"xmp.CalibratedOpticalCenter.{axis}") or 0 for axis in "XY")
    offsets = [center / side - 0.5 for center, side in zip(centers, tags.size, strict=True)]
    if focal_px <= 0 or max(map(abs, offsets)) > _MAX_CENTER_OFFSET:
        return None
    width, height = tags.size
    diagonal = math.hypot(width, height)
    offset_x, offset_y = offsets[0] * width / diagonal, offsets[1] * height / diagonal
    return Lens(focal_px / diagonal, offset_x=offset_x, offset_y=offset_y)
