"""Plots of a comparison: one row of panels per kind of task, and one curve per method."""

from pathlib import Path
from typing import Any

import numpy as np

from warmtrace.core.errors import InputError
from warmtrace.lab.evaluate.report import Section
from warmtrace.lab.evaluate.tasks import DetectionTask, TrackingTask
from warmtrace.lab.evaluate.tracking import HOTA_IOU_THRESHOLDS, compare_frames

_SUFFIXES = (".png", ".svg", ".pdf")
_PANEL_SIZE_INCHES = (5, 4.2)
_DPI = 120
_FPPIS = np.logspace(-2, 1, 300)
_CENTER_ERRORS_PX = np.linspace(0, 50, 201)


def check_plot_path(path: Path) -> None:
    """Raise InputError if `save_plot` would, so that no run is wasted."""
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"{path}: a plot's name must end in .png, .svg or .pdf")
    try:
        import matplotlib  # noqa: F401
    except ImportError as error:
        raise InputError("plots need an extra: pip install '.[evaluate]'") from error


def save_plot(path: Path, sections: list[Section]) -> None:
    from matplotlib.figure import Figure

    column_count = 3 if any(section.sweeps for section in sections) else 2
    width, height = _PANEL_SIZE_INCHES
    figure = Figure((width * column_count, height * len(sections)), layout="constrained")
    grid = figure.subplots(len(sections), column_count, squeeze=False)
    methods = list(dict.fromkeys(run.method for section in sections for run in section.runs))
    for section, panels in zip(sections, grid, strict=True):
        for run in section.pooled_runs or section.runs:
            label = run.method if section.pooled_runs else f"{run.method}, {run.sequence}"
            style = {"label": label.replace("$", r"\$"), "color": f"C{methods.index(run.method)}"}
            if isinstance(run.task, DetectionTask):
                _plot_detection(panels, run.task, style)
            else:
                _plot_tracking(panels, run.task, style)
            if sweep := section.sweeps.get(run.method):
                objectives = [metrics[0] for metrics in sweep.values()]
                panels[2].plot(list(sweep), [100 * m.value for m in objectives], "o-", **style)
                panels[2].set(xlabel="Score threshold", ylabel=f"{objectives[0].column} (%)")
        for panel in panels:
            panel.set_ylim(0, 101)
            panel.grid(alpha=0.3)
        panels[0].set_title(section.title, loc="left")
        panels[0].legend()
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=_DPI)


def _plot_detection(panels: Any, task: DetectionTask, style: dict[str, str]) -> None:
    curve = task.curve
    panels[0].plot(100 * curve.recall, 100 * curve.precision, **style)
    panels[0].set(xlabel="Recall (%)", ylabel="Precision (%)", xlim=(0, 100))
    panels[1].semilogx(_FPPIS, [100 * curve.get_miss_rate(fppi) for fppi in _FPPIS], **style)
    panels[1].set(xlabel="False positives per image", ylabel="Miss rate (%)", xlim=_FPPIS[[0, -1]])


def _plot_tracking(panels: Any, task: TrackingTask, style: dict[str, str]) -> None:
    scores = task.scores
    if task.kind == "target":  # unlabeled people would lower HOTA
        frames = compare_frames(task.truth, task.selected_tracks, task.iou_threshold)
        ious = np.array([frame.ious.max(initial=0) for frame in frames if len(frame.people)])
        coverage = (ious[:, None] >= HOTA_IOU_THRESHOLDS).mean(0)
        panels[0].plot(HOTA_IOU_THRESHOLDS, 100 * coverage, **style)
    else:
        panels[0].plot(HOTA_IOU_THRESHOLDS, 100 * scores.hota_by_iou, **style)
    ylabel = "Frames covered (%)" if task.kind == "target" else "HOTA (%)"
    panels[0].set(xlabel="IoU threshold", ylabel=ylabel, xlim=(0, 1))
    precisions = [100 * scores.get_center_precision(limit) for limit in _CENTER_ERRORS_PX]
    panels[1].plot(_CENTER_ERRORS_PX, precisions, **style)
    panels[1].set(
        xlabel="Center error (px)",
        ylabel="Labeled boxes within it (%)",
        xlim=_CENTER_ERRORS_PX[[0, -1]],
    )
