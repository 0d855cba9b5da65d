"""Initialization of a verifier's backbone from timm's ImageNet weights."""

import re
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from warmtrace.core.errors import InputError
from warmtrace.lab.train.networks.convnext import ConvNextModel
from warmtrace.lab.train.networks.resnet import ResNetModel

BACKBONE_PREFIXES = ("stem", "stages")
_RESNET_RENAMES = {
    "^conv1": "stem.0",
    "^bn1": "stem.1",
    **{f"^layer{index + 1}": f"stages.{index}" for index in range(3)},
    "conv1": "first.0",
    "bn1": "first.1",
    "conv2": "second.0",
    "bn2": "second.1",
    "downsample": "skip",
}


@torch.no_grad()
def load_imagenet_weights(model: ConvNextModel | ResNetModel, path: Path) -> None:
    is_resnet = isinstance(model, ResNetModel)
    try:
        tensors = _convert_resnet(load_file(path)) if is_resnet else load_file(path)
        for name, tensor in model.state_dict().items():
            if name.startswith(BACKBONE_PREFIXES):
                tensor.copy_(tensors[name])
    except (SafetensorError, KeyError, RuntimeError) as error:
        expected = "ResNet-18" if is_resnet else "ConvNeXt-T"
        raise InputError(f"{path}: not timm's {expected} weights ({error!r})") from error


def _convert_resnet(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    converted = {}
    for name, tensor in tensors.items():
        for pattern, replacement in _RESNET_RENAMES.items():
            name = re.sub(pattern, replacement, name)
        converted[name] = tensor
    converted["stem.0.weight"] = converted["stem.0.weight"].sum(1, keepdim=True)  # RGB to gray
    return converted
