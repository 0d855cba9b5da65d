"""Converting any thermal image to 8-bit grayscale."""

from collections.abc import Callable

import cv2
import numpy as np

from warmtrace.core.errors import InputError
from warmtrace.core.settings.footage import PaletteName
from warmtrace.core.types import Array, ImageArray
from warmtrace.footage.thermal.agc import AutomaticGainControl
from warmtrace.footage.thermal.palette import (
    MAX_NEUTRAL_CHROMA,
    MIN_INLIER_FRACTION,
    PaletteCurve,
    compute_gray_fraction,
    sample_bright_colors,
)

# The luma of an ironbow's blues and reds is low for their position in the palette.
_IRONBOW_GAMMA_LUT = (255 * np.linspace(0, 1, 256) ** 0.8).round().astype(np.uint8)
# Palette estimation
_REFIT_INTERVAL_FRAMES = 30
_REFIT_CHROMA_CHANGE = 10.0  # a larger change of mean chroma may be a switch of palette
_MIN_GRAY_FRACTION = 0.6  # for a grayscale image with a colored isotherm
_REFIT_INLIER_MARGIN = 0.03
_REFIT_LENGTH_RATIO = 1.15
# Isotherms
_MIN_ISOTHERM_CR = 128 + 4 * MAX_NEUTRAL_CHROMA
_ISOTHERM_GAIN = 2


class ThermalConverter:
    """Converts one camera's consecutive frames, keeping gain and palette stable between them.

    Polarity is never inferred: people are darker than the background in so much white-hot footage
    that image content does not distinguish it from black-hot reliably.
    """

    def __init__(self, palette: PaletteName = "auto") -> None:
        self._palette = palette
        self._gain_control = AutomaticGainControl()
        self._curve: PaletteCurve | None = None  # only for palettes whose luma is not monotonic
        self._is_mostly_gray = self._is_ironbow = False
        self._fitted_chroma = np.zeros(2)
        self._frames_until_refit = 0

    def __call__(self, array: Array) -> ImageArray:
        """`array` is (height, width) of any numeric dtype, or BGR, or BGRA."""
        array = np.asarray(array)
        if array.ndim == 3 and array.shape[2] == 1:
            array = array[..., 0]
        is_image_shape = array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))
        if not is_image_shape or array.size == 0 or array.dtype.kind not in "uif":
            raise InputError(
                "a thermal image must be a numeric array of shape (height, width) or "
                f"(height, width, 3), got dtype {array.dtype} and shape {array.shape}"
            )
        if array.dtype != np.uint8:  # radiometric data: higher is hotter for any `palette`
            return self._gain_control(array if array.ndim == 2 else array[..., :3].mean(axis=2))
        if array.ndim == 2:
            return self._apply_polarity(np.ascontiguousarray(array))
        bgr = np.ascontiguousarray(array[..., :3])
        luma, cr, cb = cv2.split(cv2.cvtColor(bgr, cv2.COLOR_BGR2YCrCb))
        return self.convert_planes(luma, cr, cb, lambda: bgr)

    def convert_planes(
        self, luma: ImageArray, cr: Array, cb: Array, get_bgr: Callable[[], ImageArray]
    ) -> ImageArray:
        """Convert a decoder's YCrCb planes. `get_bgr` is called only if luma is insufficient."""
        if self._palette != "auto" or (_is_neutral(cr) and _is_neutral(cb)):
            self._frames_until_refit = 0
            return self._apply_polarity(luma)
        chroma = np.array([cv2.mean(cr)[0], cv2.mean(cb)[0]])
        chroma_change = np.abs(chroma - self._fitted_chroma).max()
        if self._frames_until_refit <= 0 or chroma_change > _REFIT_CHROMA_CHANGE:
            self._fit_palette(get_bgr())
            self._frames_until_refit, self._fitted_chroma = _REFIT_INTERVAL_FRAMES, chroma
        self._frames_until_refit -= 1
        if self._curve is not None:
            return self._curve.map_to_gray(get_bgr())
        if self._is_mostly_gray and cr.max() > _MIN_ISOTHERM_CR:
            # DJI's Tint and most isotherms color the hottest pixels of a grayscale image red.
            full_cr = cv2.cvtColor(get_bgr(), cv2.COLOR_BGR2YCrCb)[..., 1]
            redness = cv2.subtract(full_cr, 128 + MAX_NEUTRAL_CHROMA)
            return cv2.addWeighted(luma, 1, redness, _ISOTHERM_GAIN, 0)
        return cv2.LUT(luma, _IRONBOW_GAMMA_LUT) if self._is_ironbow else luma

    def _apply_polarity(self, gray: ImageArray) -> ImageArray:
        return cv2.bitwise_not(gray) if self._palette == "black-hot" else gray

    def _fit_palette(self, bgr: ImageArray) -> None:
        self._is_mostly_gray = compute_gray_fraction(sample_bright_colors(bgr)) > _MIN_GRAY_FRACTION
        if self._is_mostly_gray:
            self._curve, self._is_ironbow = None, False
            return
        curve = PaletteCurve.fit(bgr)
        inlier_fraction = curve.compute_inlier_fraction(bgr)
        # A new curve shifts the gray levels, so the current one is kept while it fits as well.
        if (
            self._curve
            and self._curve.compute_inlier_fraction(bgr) > inlier_fraction - _REFIT_INLIER_MARGIN
            and curve.length < _REFIT_LENGTH_RATIO * self._curve.length
        ):
            return
        is_palette = inlier_fraction > MIN_INLIER_FRACTION
        self._is_ironbow = is_palette and curve.has_blues
        self._curve = curve if is_palette and not curve.is_luma_monotonic else None


def _is_neutral(chroma: Array) -> bool:
    minimum, maximum = cv2.minMaxLoc(chroma)[:2]
    return minimum >= 128 - MAX_NEUTRAL_CHROMA and maximum <= 128 + MAX_NEUTRAL_CHROMA


def convert_to_gray(array: Array, palette: PaletteName = "auto") -> ImageArray:
    """Convert a single image of raw counts, temperatures, grayscale or false-color BGR."""
    return ThermalConverter(palette)(array)
