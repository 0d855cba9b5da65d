"""`warmtrace evaluate`."""

import json
from pathlib import Path
from typing import Any

import click

from warmtrace.cli import options

_METHODS = ("fused", "kummerle", "heattrack")


@click.command(short_help="Score and compare methods against labels.")
@click.argument("labels", type=options.PATH)
@click.argument("results", type=options.PATH, nargs=-1)
@click.option(
    "--overlap",
    "iou_threshold",
    type=click.FloatRange(0.01, 1),
    metavar="IOU",
    default=0.5,
    help="The IoU threshold of a match.",
)
@click.option(
    "--camera",
    type=click.Choice(["thermal", "visible"]),
    help="The camera whose pixels the labels are in.",
)
@click.option(
    "--category",
    "person_categories",
    metavar="NAME",
    multiple=True,
    help="Count this label category as people. Repeatable.",
)
@click.option("--sweep", is_flag=True, help="Also score at thresholds from 0.1 to 0.9.")
@click.option("--plot", type=options.FILE, help="Save curves as .png, .svg or .pdf.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON; fractions are from 0 to 1.")
@click.option(
    "--method",
    "methods",
    type=click.Choice(_METHODS),
    multiple=True,
    help="Run this method. Repeatable. Without RESULTS, all by default.",
)
@click.option("--detect", "detect_only", is_flag=True, help="Run `detect` instead of `track`.")
@click.option(
    "--out",
    "output_directory",
    type=options.PATH,
    metavar="DIR",
    help="Keep each run's results in DIR/METHOD.",
)
@options.config
@options.threads
def evaluate(
    labels: Path,
    results: tuple[Path, ...],
    methods: tuple[Any, ...],
    sweep: bool,
    plot: Path | None,
    as_json: bool,
    config: Path | None,
    threads: int | None,
    **arguments: Any,
) -> None:
    """Score detections or tracks against labels.

    LABELS is a COCO file, a YOLO data set, MOTChallenge text, or a directory of labeled sequences.
    Each of RESULTS is a file from `detect`, MOTChallenge text or a search's directory; for
    sequences, it is a directory with one of those for each. Without RESULTS, the methods are run.
    """
    from warmtrace.cli.progress import ProgressBar, report_problems
    from warmtrace.lab.evaluate import plots, report
    from warmtrace.lab.evaluate.comparison import EvaluationOptions, compare_methods
    from warmtrace.lab.evaluate.sequences import is_sequence_collection
    from warmtrace.search.options import resolve_settings

    if plot:
        plots.check_plot_path(plot)
    methods = tuple(dict.fromkeys(methods or (() if results else _METHODS)))
    evaluation_options = EvaluationOptions(
        methods=methods, settings=resolve_settings(config), thread_count=threads, **arguments
    )
    with ProgressBar() as progress:
        comparison = compare_methods(labels, results, evaluation_options, progress)
    sections = report.build_sections(comparison, sweep)
    is_single = len(results) == 1 and not methods and not is_sequence_collection(labels)
    if as_json:
        click.echo(json.dumps(report.format_json(comparison, sections, is_single), indent=2))
    else:
        click.echo(report.format_text(comparison, sections, is_single))
    if plot:
        plots.save_plot(plot, sections)
    report_problems(comparison.warnings, comparison.errors)
