"""`warmtrace train`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

import click

from warmtrace.cli import options
from warmtrace.core.errors import InputError

if TYPE_CHECKING:
    from warmtrace.core.frame import Camera
    from warmtrace.core.settings import MethodName
    from warmtrace.lab.train.networks.config import DatasetSource


@click.command()
@click.option(
    "--out", type=options.PATH, metavar="DIR", required=True, help="For models and checkpoints."
)
@click.option("--thermal", metavar="SET", multiple=True, help="Thermal images. May be repeated.")
@click.option("--visible", metavar="SET", multiple=True, help="Visible images. May be repeated.")
@click.option(
    "--pseudo-thermal",
    metavar="SET",
    multiple=True,
    help="Visible images to convert for the thermal networks. May be repeated.",
)
@options.method
@click.option("--steps", type=options.COUNT, metavar="N", default=1000, help="For each network.")
@click.option(
    "--judge-steps", type=options.COUNT, metavar="N", help="For the verifier, if different."
)
@click.option(
    "--start-from", metavar="shipped|nothing|DIR", default="shipped", help="The initial networks."
)
@click.option(
    "--imagenet",
    type=options.FILE,
    help="The verifier's initial backbone: ResNet-18 for thermal, ConvNeXt-T for visible.",
)
@click.option("--leave-out", metavar="GROUP", multiple=True, help="A COCO `group` not to train on.")
@click.option("--staging/--no-staging", default=True, help="Whether to add synthetic scenes.")
@options.threads
def train(
    out: Path,
    thermal: tuple[str, ...],
    visible: tuple[str, ...],
    pseudo_thermal: tuple[str, ...],
    method: MethodName | None,
    steps: int,
    judge_steps: int | None,
    start_from: str,
    imagenet: Path | None,
    leave_out: tuple[str, ...],
    staging: bool,
    threads: int | None,
) -> None:
    """Train a method's models on labeled images.

    A SET is a COCO file, a directory that holds train.json, or a YOLO data set, optionally with a
    sampling weight: my-set:0.3. Run the same command again to resume.
    """
    if not (thermal or visible):
        raise click.UsageError("give --thermal, --visible or both")
    from warmtrace.cli.progress import ProgressBar
    from warmtrace.lab.train.methods import train_method
    from warmtrace.lab.train.networks.config import TrainingConfig
    from warmtrace.search.options import resolve_thread_count

    if imagenet and not imagenet.is_file():
        raise InputError(f"{imagenet}: no such file")
    if imagenet and visible and (thermal or pseudo_thermal):
        raise click.UsageError("--imagenet differs by camera: train one camera at a time")
    sources: dict[Camera, list[DatasetSource]] = {
        "thermal": [
            *map(_parse_source, thermal),
            *(_parse_source(s, True) for s in pseudo_thermal),
        ],
        "visible": [*map(_parse_source, visible)],
    }
    configs = [
        TrainingConfig(
            camera,
            tuple(camera_sources),
            proposal_steps=steps,
            verifier_steps=judge_steps or steps,
            excluded_groups=leave_out,
            initial_directory=_resolve_initial_directory(start_from),
            imagenet_path=imagenet,
            synthetic_scenes=staging,
        )
        for camera, camera_sources in sources.items()
        if camera_sources
    ]
    try:
        with ProgressBar("steps") as bar:
            settings = train_method(
                method or "fused", configs, out, resolve_thread_count(threads), bar
            )
    except ModuleNotFoundError as error:
        raise InputError(
            f"training needs {error.name}: install warmtrace's `train` extra"
        ) from error
    print(f"Trained. To search with it, add: --config {settings}")


def _parse_source(text: str, is_pseudo_thermal: bool = False) -> DatasetSource:
    from warmtrace.lab.train.networks.config import DatasetSource

    match = re.fullmatch(r"(.+):(\d*\.?\d+)", text)
    path, weight = (match[1], float(match[2])) if match else (text, 1.0)
    if weight == 0:
        raise click.UsageError(f"{text}: the sampling weight must be positive")
    return DatasetSource(Path(path).resolve(), weight, is_pseudo_thermal)


def _resolve_initial_directory(start_from: str) -> Path | None:
    from warmtrace.detection.loading import WEIGHTS_DIRECTORY

    return {"shipped": WEIGHTS_DIRECTORY, "nothing": None}.get(start_from, Path(start_from))
