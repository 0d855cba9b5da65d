"""Reading and writing rig.json."""

from pathlib import Path
from typing import Any

from warmtrace.core.rig import CameraIntrinsics, Rig

FORMAT_VERSION = 1  # increases only when a key changes its meaning


def read_rig(path: str | Path) -> Rig:
    from warmtrace.registration.rig_schema import RigFile

    return RigFile.read_file(Path(path)).to_rig()


def rig_to_json(rig: Rig) -> dict[str, Any]:
    content: dict[str, Any] = {
        "format": FORMAT_VERSION,
        "thermal_to_visible": rig.thermal_to_visible.tolist(),
        "time_offset_s": round(rig.time_offset_s, 4),
        "error_px": round(rig.error_px, 2),
    }
    if rig.sizes:
        content["thermal_size"], content["visible_size"] = rig.sizes
    if rig.lenses:
        content["lenses"] = {
            "thermal": _lens_to_json(rig.lenses.thermal),
            "visible": _lens_to_json(rig.lenses.visible),
            "ideal_thermal_to_visible": rig.lenses.ideal_thermal_to_visible.tolist(),
        }
    return content


def _lens_to_json(lens: CameraIntrinsics) -> dict[str, Any]:
    return {
        "size": lens.size,
        "focal_px": lens.focal_px,
        "centre": lens.principal_point,
        "distortion": lens.distortion,
    }
