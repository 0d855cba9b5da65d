"""The resumable optimization loop."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import nn

from warmtrace.core.errors import InputError
from warmtrace.lab.train.networks.batch import Batch
from warmtrace.lab.train.networks.config import TrainingConfig
from warmtrace.lab.train.networks.losses import compute_loss
from warmtrace.search.progress import Progress

CHECKPOINT_INTERVAL_STEPS = 250
_WARMUP_STEPS, _MAX_WARMUP_FRACTION = 100, 0.1
_DECAY_FRACTION = 0.77  # the learning rate falls linearly to zero over this last part of the run
_WEIGHT_DECAY, _MAX_GRADIENT_NORM = 0.05, 5.0


def fit_model(
    model: nn.Module,
    peak_rates: dict[nn.Parameter, float],
    sample_batch: Callable[[], Batch],
    step_count: int,
    config: TrainingConfig,
    checkpoint: Path,
    progress: Progress,
) -> None:
    """Run AdamW, from `checkpoint` if it exists."""
    groups = [
        {"params": [parameter], "weight_decay": _WEIGHT_DECAY * (parameter.ndim > 1)}
        for parameter in peak_rates
    ]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)
    first_step = _load_checkpoint(checkpoint, config, model, optimizer)
    warmup_steps = min(_WARMUP_STEPS, _MAX_WARMUP_FRACTION * step_count)
    progress.start(step_count - first_step)
    model.train()
    losses = []
    for step in range(first_step, step_count):
        factor = min((step + 1) / warmup_steps, (1 - step / step_count) / _DECAY_FRACTION, 1)
        for group, peak_rate in zip(optimizer.param_groups, peak_rates.values(), strict=True):
            group["lr"] = factor * peak_rate
        planes, targets, valid = sample_batch()
        loss = compute_loss(model(planes), targets, valid)
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(peak_rates, _MAX_GRADIENT_NORM)
        optimizer.step()
        losses.append(loss.item())
        progress.advance(1)
        if (step + 1) % CHECKPOINT_INTERVAL_STEPS == 0 or step + 1 == step_count:
            state = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
            temporary = checkpoint.with_suffix(".partial")
            torch.save(state | {"step": step + 1, "config": repr(config)}, temporary)
            temporary.replace(checkpoint)
            progress.note(
                f"{checkpoint.stem}: saved step {step + 1} of {step_count}, "
                f"loss {np.mean(losses):.3f}"
            )
            losses.clear()
    model.eval()


def _load_checkpoint(
    path: Path, config: TrainingConfig, model: nn.Module, optimizer: torch.optim.Optimizer
) -> int:
    """Return the number of steps already done."""
    if not path.exists():
        return 0
    state = torch.load(path, weights_only=True)
    if state.get("config") != repr(config):
        raise InputError(f"{path}: belongs to other data or options; use another --out")
    model.load_state_dict(state["model"])
    optimizer.load_state_dict(state["optimizer"])
    return int(state["step"])
