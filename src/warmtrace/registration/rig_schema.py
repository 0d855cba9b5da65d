"""Validation of rig and lens files. Imported only when one is read, as pydantic loads slowly."""

import json
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    Field,
    ValidationError,
    model_validator,
)

from warmtrace.core.errors import InputError
from warmtrace.core.rig import CameraIntrinsics, LensPair, Rig
from warmtrace.registration.geometry import normalize_homography
from warmtrace.registration.rig_file import FORMAT_VERSION

_MAX_FILE_BYTES = 1 << 20
_MAX_MAGNITUDE = 1e12


def _flatten_matrix(value: Any) -> Any:
    """Matrices may be nested or flat, or wrapped in an object by OpenCV's FileStorage."""
    if isinstance(value, dict):
        value = value.get("data")
    if isinstance(value, list) and all(isinstance(row, list) for row in value):
        return [number for row in value for number in row]
    return value


def _check_homography(values: list[float]) -> list[float]:
    return normalize_homography(np.reshape(values, (3, 3))).ravel().tolist()


def _check_version(version: float) -> float:
    if version > FORMAT_VERSION:
        raise ValueError(f"{version:g} needs a newer release of warmtrace")
    return version


_Number = Annotated[float, Field(gt=-_MAX_MAGNITUDE, lt=_MAX_MAGNITUDE, allow_inf_nan=False)]
_Positive = Annotated[float, Field(gt=0, lt=_MAX_MAGNITUDE)]
_Side = Annotated[int, Field(ge=1, lt=_MAX_MAGNITUDE)]
_Numbers = Annotated[list[_Number], BeforeValidator(_flatten_matrix)]
_Matrix = Annotated[
    list[_Number], Field(min_length=9, max_length=9), BeforeValidator(_flatten_matrix)
]
_Homography = Annotated[_Matrix, AfterValidator(_check_homography)]


class _Model(BaseModel):
    """Unknown keys are ignored, and null means absent."""

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            raise ValueError("must be a JSON object")
        return {key: item for key, item in value.items() if item is not None}

    @classmethod
    def read_file(cls, path: Path) -> Self:
        try:
            if path.stat().st_size > _MAX_FILE_BYTES:
                raise InputError(f"{path}: over 1 MB, so not a calibration file")
            return cls.model_validate(json.loads(path.read_bytes()))
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join(map(str, first["loc"]))
            reason = first.get("ctx", {}).get("error", first["msg"])
            raise InputError(f"{path}: {key}: {reason}" if key else f"{path}: {reason}") from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}: not JSON: {error}") from None


class _StoredLens(_Model):
    size: tuple[_Side, _Side]
    focal_px: tuple[_Positive, _Positive]
    principal_point: tuple[_Number, _Number] = Field(alias="centre")
    distortion: Annotated[_Numbers, Field(min_length=5, max_length=5)]

    def to_intrinsics(self) -> CameraIntrinsics:
        distortion = tuple(self.distortion)
        return CameraIntrinsics(self.size, self.focal_px, self.principal_point, distortion)


class _StoredLensPair(_Model):
    thermal: _StoredLens
    visible: _StoredLens
    ideal_thermal_to_visible: _Homography


class RigFile(_Model):
    format: Annotated[_Number, AfterValidator(_check_version)] = FORMAT_VERSION
    thermal_to_visible: _Homography
    time_offset_s: _Number = 0.0
    error_px: float = Field(Rig.error_px, ge=0, lt=_MAX_MAGNITUDE)
    thermal_size: tuple[_Side, _Side] | None = None
    visible_size: tuple[_Side, _Side] | None = None
    lenses: _StoredLensPair | None = None

    def to_rig(self) -> Rig:
        lenses, sizes = None, None
        if self.lenses:
            lenses = LensPair(
                self.lenses.thermal.to_intrinsics(),
                self.lenses.visible.to_intrinsics(),
                np.reshape(self.lenses.ideal_thermal_to_visible, (3, 3)),
            )
        if self.thermal_size and self.visible_size:
            sizes = (self.thermal_size, self.visible_size)
        matrix = np.reshape(self.thermal_to_visible, (3, 3))
        return Rig(matrix, self.time_offset_s, self.error_px, lenses, sizes)


class LensFile(_Model):
    size: tuple[_Side, _Side] | None = None
    camera_matrix: _Matrix | None = Field(
        None, validation_alias=AliasChoices("camera_matrix", "mtx")
    )
    focal_mm: _Positive | None = None
    pixel_um: _Positive | None = None
    fov_deg: float | None = Field(None, gt=0, lt=172)
    distortion: _Numbers = Field(
        [],
        validation_alias=AliasChoices(
            "distortion", "dist", "dist_coeffs", "distortion_coefficients"
        ),
    )
