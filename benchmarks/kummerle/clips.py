"""Simulated clips, and constructors for the method and its models."""

from dataclasses import replace
from functools import cache

from benchmarks.harness import get_data_directory
from benchmarks.replication import ASL_CLIPS, Clip, load_clip, load_wisard
from warmtrace.core.settings.kummerle import KummerleSettings
from warmtrace.core.timer import StageTimer
from warmtrace.lab.labels import read_labels
from warmtrace.lab.simulate.flight import THERMAL, VISIBLE
from warmtrace.lab.simulate.scenes import scene
from warmtrace.lab.simulate.window import Window
from warmtrace.methods.common.linear_svm import LinearSvm
from warmtrace.methods.kummerle import BUNDLED_MODEL_DIRECTORY
from warmtrace.methods.kummerle.adaptive_bing import BING_MODEL, BingInput
from warmtrace.methods.kummerle.bing import WINDOW_CELLS
from warmtrace.methods.kummerle.hog_classifier import HOG
from warmtrace.methods.kummerle.method import Kummerle


def load_model(name: str) -> LinearSvm:
    feature_count = WINDOW_CELLS**2 if name == BING_MODEL else HOG.descriptor_length
    return LinearSvm.load(BUNDLED_MODEL_DIRECTORY / name, feature_count)


def create_method(**settings) -> Kummerle:
    return Kummerle(KummerleSettings(**settings), StageTimer())


def make_bing_inputs(clip: Clip, use_visible: bool) -> dict[int, tuple[float, BingInput]]:
    """Map each thermal frame number to its time and images."""
    inputs = {}
    for pair in clip.pairs:
        if pair.thermal:
            visible = (pair.visible.grey, pair.rig) if use_visible and pair.visible else None
            inputs[pair.thermal.number] = pair.time_s, BingInput(pair.thermal.grey, visible)
    return inputs


@cache
def load_asl_clips(quick: bool) -> list[Clip]:
    return [load_clip(name, 40 if quick else None) for name in ASL_CLIPS]


@cache
def load_paired_clips(quick: bool) -> list[Clip]:
    flight = scene("crossing", thermal=replace(THERMAL, fps=10), visible=replace(VISIBLE, fps=10))
    flight = replace(flight, duration_s=1.0) if quick else flight
    return [
        load_clip("rgbt234-aftertree", 40 if quick else None),
        load_wisard(6 if quick else None),
        Clip("crossing (simulated)", list(flight.frames()), flight.truth("thermal")),
    ]


@cache
def make_window_clip(dataset: str, quick: bool) -> Clip:
    """A window that moves over the validation stills of `dataset`."""
    stills = read_labels(get_data_directory() / "thermal" / dataset / "val.json")
    window = Window(stills, 1 if quick else 12, speed_m_s=12, seed=0)
    name = f"window over {dataset}/val (simulated motion)"
    return Clip(name, list(window.frames()), window.truth("thermal"))
