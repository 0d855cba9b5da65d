"""Restoring trainable weights from an exported file, so that the bundled ones can be fine-tuned."""

from pathlib import Path

import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn

from warmtrace.core.errors import InputError
from warmtrace.lab.train.networks.layers import iterate_conv_blocks

# The filter norm that training converges to. Folding shrinks it, which would amplify each step.
_FILTER_NORM = 3.0


@torch.no_grad()
def restore_weights(model: nn.Module, example_planes: Tensor, path: Path) -> None:
    """Batch norms are set so that the output is the file's, with statistics of `example_planes`."""
    try:
        tensors = _read_tensors(path)
        for name, *_ in iterate_conv_blocks(model):
            weight = tensors[f"{name}.0.weight"]
            gain = weight.flatten(1).norm(dim=1).clamp(min=1e-4) / _FILTER_NORM
            tensors[f"{name}.0.weight"] = weight / gain[:, None, None, None]
            tensors[f"{name}.1.weight"], tensors[f"{name}.1.bias"] = gain, tensors[f"{name}.0.bias"]
        for name, parameter in model.named_parameters():
            tensor = tensors[name]
            if tensor.shape != parameter.shape:  # a thermal network gains zeroed color channels
                parameter.zero_()[:, : tensor.shape[1]] = tensor
            else:
                parameter.copy_(tensor)
    except Exception as error:  # protobuf's errors share no useful base class
        raise InputError(f"{path}: not a network that this trainer made ({error!r})") from error
    hooks = [
        norm.register_forward_pre_hook(_unfold_statistics)
        for *_, norm in iterate_conv_blocks(model)
    ]
    model.eval()(example_planes)
    for hook in hooks:
        hook.remove()


def _read_tensors(path: Path) -> dict[str, Tensor]:
    """Return dequantized tensors under PyTorch's parameter names."""
    stored = {
        tensor.name: torch.tensor(numpy_helper.to_array(tensor))
        for tensor in onnx.load(path).graph.initializer
    }
    tensors = {}
    for stored_name, tensor in stored.items():
        name = stored_name.removesuffix("_quantized")
        if name.endswith("transposed_weight"):
            tensor = tensor.T
        if name != stored_name:
            scale = stored.get(f"{stored_name}_scale", stored.get(f"{name}_scale"))
            assert scale is not None
            tensor = tensor * scale.reshape(-1, *[1] * (tensor.ndim - 1))
        tensors[name.replace("transposed_weight", "weight")] = tensor
    return tensors


def _unfold_statistics(norm: nn.BatchNorm2d, inputs: tuple[Tensor]) -> None:
    norm.running_var, norm.running_mean = variance, mean = torch.var_mean(inputs[0], (0, 2, 3))
    norm.bias.add_(mean * norm.weight)
    norm.weight.mul_((variance + norm.eps).sqrt())
