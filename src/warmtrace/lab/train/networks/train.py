"""Training of one camera's proposal network, then of its verifier."""

from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch

from warmtrace.detection.loading import get_network_paths
from warmtrace.detection.proposal import ProposalNetwork
from warmtrace.lab.train.networks.config import TrainingConfig
from warmtrace.lab.train.networks.convnext import ConvNextModel
from warmtrace.lab.train.networks.datasets import load_datasets
from warmtrace.lab.train.networks.export import export_network
from warmtrace.lab.train.networks.imagenet import BACKBONE_PREFIXES, load_imagenet_weights
from warmtrace.lab.train.networks.loop import fit_model
from warmtrace.lab.train.networks.proposal_model import ProposalModel
from warmtrace.lab.train.networks.resnet import ResNetModel
from warmtrace.lab.train.networks.restore import restore_weights
from warmtrace.lab.train.networks.sampler import CropSampler
from warmtrace.lab.train.networks.verifier_sampler import VerifierSampler
from warmtrace.search.progress import Progress

BATCH_IMAGE_COUNT = 6
CALIBRATION_BATCH_COUNT = 6  # for activation ranges and batch norm statistics
_MAX_AUGMENTED_CROPS, _AUGMENTED_WEIGHT = 1500, 0.15
_PROPOSAL_RATE = 1e-3
# By camera: crops per batch, and the peak learning rates of the backbone and of the rest.
_VERIFIER_SCHEDULES = {"thermal": (64, 4e-4, 1e-3), "visible": (16, 7e-5, 5e-4)}


def train_networks(
    config: TrainingConfig, output_directory: Path, threads: int, progress: Progress
) -> None:
    """Each network resumes from its checkpoint in `output_directory`."""
    torch.set_num_threads(threads)
    cv2.setNumThreads(1)
    datasets, weights = load_datasets(config)
    output_directory.mkdir(parents=True, exist_ok=True)
    # Unseeded, so that a resumed run does not repeat the first run's crops.
    rng = np.random.default_rng()
    sampler = CropSampler(rng, datasets, weights, config.synthetic_scenes)
    proposal_path, verifier_path = get_network_paths(output_directory, config.camera)
    torch.set_flush_denormal(True)
    try:
        _train_proposal_network(config, sampler, proposal_path, threads, progress)
        # Augmented crops hold the rendered people, distractors and overlays that the sets lack.
        crop_count = min(sum(map(len, datasets)), _MAX_AUGMENTED_CROPS)
        verifier_sampler = VerifierSampler(
            rng,
            [*datasets, [sampler.sample_crop() for _ in range(crop_count)]],
            [*weights, _AUGMENTED_WEIGHT * sum(weights)],
            ProposalNetwork(config.camera, proposal_path, threads),
        )
        _train_verifier(config, verifier_sampler, verifier_path, progress)
    finally:
        torch.set_flush_denormal(False)


def _train_proposal_network(
    config: TrainingConfig, sampler: CropSampler, path: Path, threads: int, progress: Progress
) -> None:
    sample_batch = partial(sampler.sample_batch, BATCH_IMAGE_COUNT)
    planes = torch.cat([sample_batch().planes for _ in range(CALIBRATION_BATCH_COUNT)])
    model = ProposalModel(planes.shape[1]).to(memory_format=torch.channels_last)
    if directory := config.initial_directory:
        initial_path = directory / path.name
        if initial_path.exists():
            restore_weights(model, planes, initial_path)
            sampler.mine_hard_negatives(ProposalNetwork(config.camera, initial_path, threads))
        else:
            restore_weights(model, planes, get_network_paths(directory, "thermal")[0])
    rates = dict.fromkeys(model.parameters(), _PROPOSAL_RATE)
    checkpoint = path.with_suffix(".checkpoint")
    fit_model(model, rates, sample_batch, config.proposal_steps, config, checkpoint, progress)
    export_network(model, planes, path)


def _train_verifier(
    config: TrainingConfig,
    sampler: VerifierSampler,
    path: Path,
    progress: Progress,
) -> None:
    crop_count, backbone_rate, head_rate = _VERIFIER_SCHEDULES[config.camera]
    sample_batch = partial(sampler.sample_batch, crop_count)
    planes = torch.cat([sample_batch().planes for _ in range(CALIBRATION_BATCH_COUNT)])
    model = ResNetModel() if config.camera == "thermal" else ConvNextModel()
    model.to(memory_format=torch.channels_last)
    if config.imagenet_path:
        load_imagenet_weights(model, config.imagenet_path)
    elif config.initial_directory and (config.initial_directory / path.name).exists():
        restore_weights(model, planes, config.initial_directory / path.name)
    if isinstance(model, ConvNextModel):
        for early_layers in (model.stem, model.stages[0]):
            early_layers.requires_grad_(False)  # they would take a third of the time
    rates = {
        parameter: backbone_rate if name.startswith(BACKBONE_PREFIXES) else head_rate
        for name, parameter in model.named_parameters()
        if parameter.requires_grad
    }
    checkpoint = path.with_suffix(".checkpoint")
    fit_model(model, rates, sample_batch, config.verifier_steps, config, checkpoint, progress)
    export_network(model, planes, path)
