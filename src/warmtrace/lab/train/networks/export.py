"""Export of a network to an 8-bit ONNX file."""

import copy
import io
import logging
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from warmtrace.detection.runtime import INPUT_NAME, OUTPUT_NAME
from warmtrace.lab.train.networks.convnext import ConvNextModel
from warmtrace.lab.train.networks.layers import iterate_conv_blocks

_CALIBRATION_PERCENTILE = 99.999  # outliers would coarsen all 256 levels


def export_network(model: nn.Module, planes: Tensor, path: Path) -> None:
    """`planes` is a batch of typical inputs."""
    quantize = _quantize_dynamically if isinstance(model, ConvNextModel) else _quantize_statically
    quantize(model, planes, path)


def _quantize_statically(model: nn.Module, calibration_planes: Tensor, path: Path) -> None:
    """Activation ranges come from the batch `calibration_planes`."""
    from onnxruntime import quantization

    class Reader(quantization.CalibrationDataReader):
        def __init__(self) -> None:
            self._batches = [{INPUT_NAME: calibration_planes.cpu().contiguous().numpy()}]

        def get_next(self) -> dict[str, np.ndarray] | None:
            return self._batches.pop() if self._batches else None

    with _export_float_model(model, calibration_planes, path) as (float_path, quantized_path):
        quantization.quantize_static(
            float_path,
            quantized_path,
            Reader(),
            per_channel=True,
            reduce_range=True,  # full-range weights overflow on CPUs without VNNI
            activation_type=quantization.QuantType.QUInt8,
            calibrate_method=quantization.CalibrationMethod.Percentile,
            extra_options={"CalibPercentile": _CALIBRATION_PERCENTILE},
            nodes_to_exclude=["/head/Conv"],  # 256 levels are too coarse for a box
        )


def _quantize_dynamically(model: nn.Module, example_planes: Tensor, path: Path) -> None:
    """Only the linear layers, which hold nine tenths of the weights."""
    from onnxruntime import quantization

    with _export_float_model(model, example_planes, path) as (float_path, quantized_path):
        quantization.quantize_dynamic(
            _name_linear_weights(onnx.load(float_path)),
            quantized_path,
            op_types_to_quantize=["MatMul"],
            per_channel=True,
            reduce_range=True,
        )


@contextmanager
def _export_float_model(
    model: nn.Module, planes: Tensor, path: Path
) -> Iterator[tuple[Path, Path]]:
    """Yield the paths of the float model and of the quantized one, which then replaces `path`."""
    folded = copy.deepcopy(model).cpu().eval()
    for _, block, convolution, norm in iterate_conv_blocks(folded):
        block[0], block[1] = fuse_conv_bn_eval(convolution, norm), nn.Identity()
    with (
        tempfile.TemporaryDirectory(dir=path.parent) as directory,
        warnings.catch_warnings(action="ignore"),
        redirect_stdout(io.StringIO()),
    ):
        float_path, quantized_path = Path(directory, "float.onnx"), Path(directory, "int8.onnx")
        torch.onnx.export(
            folded,
            (planes[:1].cpu(),),
            str(float_path),
            input_names=[INPUT_NAME],
            output_names=[OUTPUT_NAME],
            dynamic_axes={
                INPUT_NAME: {0: "batch", 2: "height", 3: "width"},
                OUTPUT_NAME: {0: "batch", 2: "rows", 3: "columns"},
            },
            opset_version=20,
            dynamo=False,  # the other exporter needs more packages
        )
        logging.disable(logging.WARNING)  # the quantizer advises folding, which is done above
        try:
            yield float_path, quantized_path
        finally:
            logging.disable(logging.NOTSET)
        quantized_path.replace(path)


def _name_linear_weights(model: onnx.ModelProto) -> onnx.ModelProto:
    """The exporter transposes linear weights and drops their names, but keeps their biases'."""
    initializers = {tensor.name: tensor for tensor in model.graph.initializer}
    products = {node.output[0]: node for node in model.graph.node if node.op_type == "MatMul"}
    for node in model.graph.node:
        if node.op_type == "Add" and (product := products.get(node.input[1])):
            name = node.input[0].removesuffix("bias") + "transposed_weight"
            initializers[product.input[1]].name = name
            product.input[1] = name
    return model
