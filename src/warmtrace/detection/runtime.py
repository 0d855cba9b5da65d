"""ONNX Runtime, with its telemetry off."""

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, when the library loads

import onnxruntime

from warmtrace.core.errors import InputError
from warmtrace.core.frame import Camera
from warmtrace.core.types import Array

type Network = Callable[[Array], Array]
"""From a batch of local contrast planes to predictions (batch, 5, rows, columns)."""

INPUT_NAME, OUTPUT_NAME = "contrast", "predictions"
_PROVIDERS = {
    "cpu": "CPUExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "coreml": "CoreMLExecutionProvider",
    "directml": "DmlExecutionProvider",
    "openvino": "OpenVINOExecutionProvider",
}


def get_provider(device: str) -> str:
    available = onnxruntime.get_available_providers()
    if _PROVIDERS.get(device.lower()) not in available:
        names = ", ".join(name for name, provider in _PROVIDERS.items() if provider in available)
        raise InputError(
            f"device {device!r} is not in the installed build of ONNX Runtime, which has: {names}"
        )
    return _PROVIDERS[device.lower()]


def open_network(path: Path, camera: Camera, threads: int, device: str) -> Network:
    # Sessions hold no state, so recordings share them until the file changes.
    session = _create_session(path, path.stat().st_mtime_ns, threads, get_provider(device))
    network_input = session.get_inputs()[0]
    channel_count = 1 if camera == "thermal" else 3
    interface = (network_input.name, network_input.shape[1:2], session.get_outputs()[0].name)
    if interface != (INPUT_NAME, [channel_count], OUTPUT_NAME):
        raise InputError(
            f"{path}: not a {camera} network made by `warmtrace train` 0.4 or later; "
            "train it again, or remove `models` from the settings"
        )
    return lambda batch: session.run(None, {INPUT_NAME: batch})[0]


@cache
def _create_session(
    path: Path, mtime_ns: int, threads: int, provider: str
) -> onnxruntime.InferenceSession:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.enable_mem_pattern = False  # it would cache a plan for every image size
    # An idle thread that spins takes its core from the decoder.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    provider_options = {}
    if provider == _PROVIDERS["openvino"]:  # it has its own thread pool and graph optimizer
        provider_options = {"device_type": "CPU", "num_of_threads": str(threads)}
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    try:
        # Reordering channels for the few float layers costs more than they do.
        session = onnxruntime.InferenceSession(
            path.read_bytes(),
            options,
            [(provider, provider_options)],
            disabled_optimizers=["NchwcTransformer"],
        )
    except Exception as error:  # its errors share no base class
        raise InputError(f"{path}: not an ONNX network") from error
    if provider not in session.get_providers():  # it falls back to the CPU with only a log line
        raise InputError(f"{provider} is installed but could not start; check its driver")
    return session
