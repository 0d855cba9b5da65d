"""Build the environment of the peer tools, and list their versions.

It is separate because Ultralytics is AGPL, and because their OpenCV wheel would overwrite ours.
The other modules of this package run inside that environment, and cannot import warmtrace.
"""

import importlib.util
import subprocess
import sys
import venv
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks import harness

_ENVIRONMENT = harness.ROOT / "benchmarks" / ".peer"
_PYTHON = _ENVIRONMENT / "bin" / "python"
_PACKAGES = ["trackers==2.6.1", "trackeval==1.3.0", "av", "onnx", "psutil", "pyyaml", "requests"]
# OpenVINO's only other dependency is its telemetry. Of torchvision, only the version is read.
_PACKAGES_WITHOUT_DEPENDENCIES = ["ultralytics==8.4.190", "openvino==2026.5.1", "torchvision"]


def run(quick: bool) -> Iterator[harness.Table]:
    names = ["ultralytics", "trackers", "trackeval", "pycocotools", "onnxruntime", "openvino"]
    script = "import sys, importlib.metadata as m; print(*map(m.version, sys.argv[1:]))"
    versions = harness.measure_command([_build_environment(), "-c", script, *names]).stdout.split()
    yield harness.Table("Peers", ["Package", "Version"], list(zip(names, versions, strict=True)))


def call_in_peer_environment(function: str, *arguments: object, cores: int | None = None) -> Any:
    """A function of this package, as "module:function", in the peers' environment."""
    return harness.call_in_subprocess(
        f"benchmarks.peer.{function}", *arguments, python=_build_environment(), cores=cores
    )


def export_yolo(width: int, height: int) -> Path:
    """YOLO26n for images of this size, as ONNX."""
    name = "yolo26n.onnx"
    cache_name = f"yolo26n-{width}x{height}"
    return (
        harness.get_cache_directory(
            cache_name,
            lambda directory: call_in_peer_environment(
                "export:export_yolo26n", directory / name, width, height
            ),
        )
        / name
    )


def _build_environment() -> Path:
    from importlib.metadata import version

    packages = [*_PACKAGES, f"onnxruntime=={version('onnxruntime')}"]  # the same as ours
    marker, expected = (
        _ENVIRONMENT / "installed.txt",
        "\n".join(packages + _PACKAGES_WITHOUT_DEPENDENCIES),
    )
    if marker.exists() and marker.read_text() == expected:
        return _PYTHON
    print(f"Installing the peers in {_ENVIRONMENT}", file=sys.stderr)
    venv.create(_ENVIRONMENT, clear=True, symlinks=True, with_pip=True)
    torch = importlib.util.find_spec("torch")
    pip = [_PYTHON, "-m", "pip", "install", "--quiet", "--no-compile"]
    subprocess.run([*pip, *packages, *([] if torch else ["torch"])], check=True, stdout=sys.stderr)
    subprocess.run(
        [*pip, "--no-deps", *_PACKAGES_WITHOUT_DEPENDENCIES], check=True, stdout=sys.stderr
    )
    if torch and torch.origin:  # shared, as it is gigabytes, and only exports the network
        (site,) = _ENVIRONMENT.glob("lib/python*/site-packages")
        (site / "torch.pth").write_text(str(Path(torch.origin).parents[1]))
    marker.write_text(expected)
    return _PYTHON
