"""The paper's figure 7: sampling around each mapped box compensates for rig error."""

from collections.abc import Iterator, Sequence

import numpy as np

from benchmarks.harness import Table, get_data_directory
from benchmarks.kummerle import clips
from benchmarks.kummerle.pairs import load_paired_sets, make_miss_rate_panel, measure_curve
from benchmarks.replication import save_plot
from warmtrace.lab.labels import LabeledImage, read_labels
from warmtrace.lab.train.kummerle.classifiers import VISIBLE_SCALE, sample_mapped_examples
from warmtrace.methods.kummerle.hog_classifier import VISIBLE_MODEL, score_sample_grid

_GRIDS = ((1, 0.0), (3, 1.0), (3, 2.0), (7, 0.5), (7, 1.0), (7, 2.0))  # side, spacing


def make_tables(quick: bool) -> Iterator[Table]:
    columns, panels = {}, []
    for name, pairs in load_paired_sets(quick).items():
        curves = {
            _format_grid(side, spacing): measure_curve(
                pairs, samples_across=side, sample_spacing_px=spacing
            )
            for side, spacing in ((0, 0.0), *_GRIDS)
        }
        columns[name] = [f"{curve.log_average_miss_rate:.2f}" for curve in curves.values()]
        panels.append(make_miss_rate_panel(name, curves, 3))
    save_plot("kummerle-sampling", panels, quick)
    stills = read_labels(get_data_directory() / "visible/visdrone/val.json")[:: 10 if quick else 1]
    columns["visdrone/val"] = ["", *(f"{rate:.2f}" for rate in _measure_rejection_rates(stills))]
    yield Table(
        "kummerle: samples in the visible image",
        ["Samples", *columns],
        list(zip(curves, *columns.values(), strict=True)),
        "Pairs: log-average miss rate from 0.01 to 1 FPPI. visdrone/val: the visible stage's "
        "false negative rate at a 10% false positive rate.",
    )


def _format_grid(side: int, spacing_px: float) -> str:
    return {0: "thermal only", 1: "1 sample"}.get(side, f"{side**2}, {spacing_px:g} px apart")


def _measure_rejection_rates(stills: Sequence[LabeledImage]) -> list[float]:
    model, rng = clips.load_model(VISIBLE_MODEL), np.random.default_rng(0)
    margins, labels = [], []
    for still in stills:
        gray, mapped, is_person = sample_mapped_examples(still, rng)
        scales = np.full(len(mapped), VISIBLE_SCALE)
        margins.append(
            [score_sample_grid(model, gray, mapped, side, px * scales) for side, px in _GRIDS]
        )
        labels.append(is_person)
    is_person = np.concatenate(labels)
    return [
        np.mean(row[is_person] < np.quantile(row[~is_person], 0.9)) for row in np.hstack(margins)
    ]
