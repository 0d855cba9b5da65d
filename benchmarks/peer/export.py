"""YOLO26n with one class and untrained weights, which take as long to run as trained ones."""

import os
import sys
from pathlib import Path

os.environ |= {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": sys.prefix}

import torch
from ultralytics.nn.tasks import DetectionModel


def export_yolo26n(path: Path, width: int, height: int) -> None:
    torch.manual_seed(0)
    model = DetectionModel("yolo26n.yaml", nc=1, verbose=False)
    # Without real batch statistics, activations decay to denormal numbers, which are slow.
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        model.train()(torch.rand(2, 3, 256, 256))
    head = model.model[-1]
    head.end2end, head.export, head.format = True, True, "onnx"
    example = torch.zeros(1, 3, -(-height // 32) * 32, -(-width // 32) * 32)
    torch.onnx.export(model.eval().fuse(verbose=False), (example,), path, dynamo=False)
