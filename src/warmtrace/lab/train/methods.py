"""Training of all the models of one method, and the settings file that selects them."""

import json
from collections.abc import Sequence
from pathlib import Path

from warmtrace.core.errors import InputError
from warmtrace.core.settings import MethodName
from warmtrace.lab.train.networks.config import TrainingConfig
from warmtrace.search.progress import Progress


def train_method(
    method: MethodName,
    configs: Sequence[TrainingConfig],
    output_directory: Path,
    threads: int,
    progress: Progress,
) -> Path:
    """Return the settings file. The published methods use only the configs' data set paths."""
    if method == "fused":
        from warmtrace.lab.train.networks.train import train_networks

        for config in configs:
            train_networks(config, output_directory, threads, progress)
    else:
        _train_published_method(method, configs, output_directory)
    toml_string = json.dumps(str(output_directory.resolve()), ensure_ascii=False)
    settings_path = output_directory / f"{method}.toml"
    settings_path.write_text(
        f'method = "{method}"\n\n[{method}]\nmodels = {toml_string}\n', "utf-8"
    )
    return settings_path


def _train_published_method(
    method: MethodName, configs: Sequence[TrainingConfig], output_directory: Path
) -> None:
    if any(config.excluded_groups for config in configs):
        raise InputError(f"--leave-out is for the networks, not for {method}")
    if any(source.is_pseudo_thermal for config in configs for source in config.sources):
        raise InputError(f"--pseudo-thermal is for the networks, not for {method}")
    paths = {config.camera: [source.path for source in config.sources] for config in configs}
    thermal, visible = paths.get("thermal", []), paths.get("visible", [])
    if method == "kummerle":
        from warmtrace.lab.train.kummerle.train import train_kummerle

        train_kummerle(thermal, visible, output_directory)
    else:
        from warmtrace.lab.train.heattrack.train import train_heattrack

        train_heattrack(thermal, visible, output_directory)
