"""A comparison as text tables or JSON."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from warmtrace.lab.evaluate.comparison import POOLED, Comparison, ScoredRun, pool_runs
from warmtrace.lab.evaluate.tasks import SWEEP_THRESHOLDS, Metric, TaskKind

_TITLES: dict[TaskKind, str] = {
    "tracking": "Tracking",
    "target": "Single target",
    "detection": "Detection",
}
_CATEGORY_HEADINGS = {
    "counted": "Counted as people",
    "ignored": "Ignore regions",
    "dropped": "Not counted",
}


@dataclass(frozen=True)
class Section:
    """The runs of one kind of task."""

    kind: TaskKind
    runs: list[ScoredRun]
    pooled_runs: list[ScoredRun]
    sweeps: dict[str, dict[float, list[Metric]]]  # of `pooled_runs`, by method and threshold

    @property
    def title(self) -> str:
        return f"{_TITLES[self.kind]}, IoU {self.runs[0].task.iou_threshold}"

    @property
    def all_runs(self) -> list[ScoredRun]:
        return self.runs + [run for run in self.pooled_runs if run.sequence == POOLED]


def build_sections(comparison: Comparison, with_sweep: bool) -> list[Section]:
    sections = []
    for kind, runs in comparison.group_runs().items():
        pooled_runs = pool_runs(runs)
        sweeps = {
            run.method: {score: run.task.compute_metrics_at(score) for score in SWEEP_THRESHOLDS}
            for run in (pooled_runs if with_sweep else ())
        }
        sections.append(Section(kind, runs, pooled_runs, sweeps))
    return sections


def format_json(comparison: Comparison, sections: list[Section], is_single: bool) -> dict[str, Any]:
    """With `is_single`, the one run's metrics are at the top level."""
    rows = [
        {"sequence": run.sequence, "method": run.method, "task": section.kind}
        | _to_dict(run.metrics)
        | {"seconds": run.duration_s and round(run.duration_s, 2)}
        for section in sections
        for run in section.all_runs
    ]
    content: dict[str, Any] = (
        _to_dict(comparison.runs[0].metrics) if is_single else {"results": rows}
    )
    content["categories"] = asdict(comparison.categories)
    sweep_rows = [
        {"method": method, "task": section.kind, "min_score": score} | _to_dict(metrics)
        for section in sections
        for method, sweep in section.sweeps.items()
        for score, metrics in sweep.items()
    ]
    return content | ({"sweep": sweep_rows} if sweep_rows else {})


def format_text(comparison: Comparison, sections: list[Section], is_single: bool) -> str:
    """With `is_single`, all of the one run's metrics are listed."""
    blocks = []
    for section in sections:
        if is_single:
            rows = [[metric.label, _format_value(metric)] for metric in section.runs[0].metrics]
            blocks.append(_format_table(rows, 1))
        else:
            blocks.append(f"{section.title}\n{_format_runs(section)}")
        if section.sweeps:
            blocks.append(f"{section.title}, by score threshold\n{_format_sweeps(section)}")
    category_lines = (
        f"{_CATEGORY_HEADINGS[use]}: " + ", ".join(f"{name} ({n})" for name, n in counts.items())
        for use, counts in asdict(comparison.categories).items()
        if counts
    )
    return "\n\n".join([*blocks, "\n".join(category_lines)])


def _to_dict(metrics: list[Metric]) -> dict[str, Any]:
    return {metric.key: metric.value for metric in metrics}


def _format_runs(section: Section) -> str:
    runs = section.all_runs
    rows = [["Sequence", "Method", *(m.column for m in runs[0].metrics if m.column), "Seconds"]]
    for run in runs:
        seconds = f"{run.duration_s:.1f}" if run.duration_s else "-"
        rows.append([run.sequence, run.method, *_format_columns(run.metrics), seconds])
    if not any(run.duration_s for run in runs):
        rows = [row[:-1] for row in rows]
    table = _format_table(rows, 2)
    methods = {run.method for run in runs}
    sequences = [run.sequence for run in section.runs]
    partial = [name for name in dict.fromkeys(sequences) if sequences.count(name) < len(methods)]
    if partial and len(runs) > len(section.runs):
        table += f"\nNot pooled, since a method has no result: {', '.join(partial)}"
    return table


def _format_sweeps(section: Section) -> str:
    rows: list[list[str]] = []
    for method, sweep in section.sweeps.items():
        for score, metrics in sweep.items():
            if not rows:
                rows.append(["Method", "Score", *(metric.column for metric in metrics)])
            rows.append([method, str(score), *_format_columns(metrics)])
    return _format_table(rows, 1)


def _format_columns(metrics: list[Metric]) -> Iterator[str]:
    return (_format_value(metric) for metric in metrics if metric.column)


def _format_value(metric: Metric) -> str:
    return f"{100 * metric.value:.1f}%" if metric.is_fraction else str(round(metric.value, 3))


def _format_table(rows: list[list[str]], text_column_count: int) -> str:
    """The first `text_column_count` columns are left-aligned."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if index < text_column_count else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in rows
    )
