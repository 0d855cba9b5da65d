"""Tracking with unequal frame rates, with rig error, and in low light (section 4.3.5)."""

from collections.abc import Iterator
from dataclasses import replace
from unittest import mock

from benchmarks.harness import Table
from benchmarks.heattrack import clips
from benchmarks.heattrack.tracking import measure_heattrack
from warmtrace.lab.simulate.environment import DAY, NIGHT
from warmtrace.methods.heattrack.keypoint_motion import MotionChain

_RIG_ERROR_PX = (5, 3)  # thermal pixels
_LIGHTING = {"day": DAY, "dusk": replace(DAY, light=0.12), "night": NIGHT}


def make_tables(quick: bool) -> Iterator[Table]:
    duration_s = 0.4 if quick else 6.0
    rows = []
    simulated = [clips.simulate_clip(scenario, duration_s) for scenario in ("tree", "warm spell")]
    for clip in clips.load_aftertree(6 if quick else None), *simulated:
        perturbed = clip.add_rig_error(_RIG_ERROR_PX)
        errors = [measure_heattrack(clip), measure_heattrack(clip.drop_visible_frames())]
        errors += [measure_heattrack(perturbed), measure_heattrack(perturbed, hog_matching=False)]
        rows.append([clip.name, *(px.mean() for px in errors)])
    yield Table(
        "heattrack: mean center error, visible px",
        ["Clip", "Baseline", "3 of 5 visible frames", "Rig error", "Rig error, no HOG matching"],
        rows,
        f"The rig error is {_RIG_ERROR_PX} thermal px.",
    )

    estimate_step = MotionChain.estimate_step

    def estimate_from_visible(chain, time_s, images, rig):
        return estimate_step(chain, time_s, {c: images[c] for c in {"visible"} & set(images)}, rig)

    rows = []
    for name, condition in _LIGHTING.items():
        clip = clips.simulate_clip("open", duration_s / 2, conditions=((0, condition),))
        with mock.patch.object(MotionChain, "estimate_step", estimate_from_visible):
            visible_only = measure_heattrack(clip).mean()
        rows.append([name, visible_only, measure_heattrack(clip).mean()])
    yield Table(
        "heattrack: lighting (simulated), mean center error in visible px",
        ["Light", "Motion from visible only, as in the thesis", "With thermal as the fallback"],
        rows,
    )
