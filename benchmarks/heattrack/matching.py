"""Section 3.3.3: HOG matching between the cameras, in both directions."""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from benchmarks.harness import Table, format_percent
from benchmarks.heattrack import clips, detection
from warmtrace.core import boxes
from warmtrace.core.frame import FramePair
from warmtrace.core.homography import make_translation, to_opencv
from warmtrace.core.rig import Rig
from warmtrace.core.types import Array, Boxes, ImageArray
from warmtrace.methods.heattrack.hog_match import estimate_shift

_RIG_ERRORS_PX = (3, 6)  # thermal pixels
_TRIALS_PER_BOX = 3


def make_tables(quick: bool) -> Iterator[Table]:
    simulated = detection.simulate_samples(False, 2 if quick else 10)
    llvip = detection.read_llvip_samples(25 if quick else 2)
    sets = {
        "simulated": [
            (pair, pair.rig.boxes_to_thermal(labels.people)) for pair, labels in simulated
        ],
        "llvip (real, night)": [(pair, labels.people) for pair, labels in llvip],
        clips.AFTERTREE: sample_aftertree(100 if quick else 8),
    }
    rows = []
    for name, samples in sets.items():
        cells = []
        for is_reversed in False, True:
            before, after = measure_errors(samples, is_reversed).T
            cells.append(f"{format_percent(np.mean(after < before))} / {np.median(after):.1f}")
        rows.append([name, len(before), f"{np.median(before):.1f}", *cells])
    yield Table(
        "heattrack: HOG matching, closer than the rig % / median error in thermal px",
        ["Pairs", "Trials", "Rig error", "Thermal to visible", "Visible to thermal"],
        rows,
    )


def sample_aftertree(step: int) -> list[tuple[FramePair, Boxes]]:
    clip = clips.load_aftertree(step=step)
    return list(zip(clip.pairs, clip.truth[:, None], strict=True))


def measure_errors(samples: Iterable[tuple[FramePair, Boxes]], is_reversed: bool = False) -> Array:
    """Return rows of a perturbed rig's error and the match's error, in thermal pixels."""
    rng, rows = np.random.default_rng(0), []
    for pair, people in samples:
        source, target, true_rig = pair.thermal.grey, pair.visible.grey, pair.rig
        if is_reversed:
            source, target, true_rig = _warp_to_thermal(pair), source, Rig(np.eye(3))
        for box in np.repeat(people, _TRIALS_PER_BOX, axis=0):
            angle, error_px = rng.uniform(0, 2 * np.pi), rng.uniform(*_RIG_ERRORS_PX)
            offset = make_translation(error_px * np.cos(angle), error_px * np.sin(angle))
            rig, center = Rig(true_rig.thermal_to_visible @ offset), boxes.get_centers(box)
            match = rig.points_to_visible(center) + estimate_shift(source, target, rig, box)
            rows.append((error_px, np.linalg.norm(true_rig.points_to_thermal(match) - center)))
    return np.array(rows)


def _warp_to_thermal(pair: FramePair) -> ImageArray:
    """Downscale the visible image, as the thesis does in both directions."""
    scale = np.sqrt(abs(np.linalg.det(pair.rig.thermal_to_visible[:2, :2])))
    gray = pair.visible.grey
    if scale > 1:
        gray = cv2.GaussianBlur(gray, (0, 0), scale / np.sqrt(12))
    matrix = to_opencv(pair.rig.visible_to_thermal)
    return cv2.warpPerspective(gray, matrix, pair.thermal.size, borderMode=cv2.BORDER_REPLICATE)
