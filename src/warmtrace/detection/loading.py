"""Loading of one camera's proposal network and verifier."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from warmtrace.core.errors import InputError
from warmtrace.core.frame import Camera
from warmtrace.detection.proposal import ProposalNetwork
from warmtrace.detection.verifier import Verifier

WEIGHTS_DIRECTORY = Path(__file__).parent / "weights"
_MMAP_THRESHOLD_BYTES = 16_000_000


class Networks(NamedTuple):
    proposal: ProposalNetwork
    verifier: Verifier


def get_network_paths(directory: Path, camera: Camera) -> tuple[Path, Path]:
    """Return the paths of the proposal network and the verifier."""
    return directory / f"{camera}-finder.onnx", directory / f"{camera}-judge.onnx"


def load_networks(camera: Camera, models: str | Path | None, threads: int, device: str) -> Networks:
    """The directory `models` may hold one camera's networks; the bundled ones serve the other."""
    directory = Path(models or WEIGHTS_DIRECTORY)
    if not any(directory.glob("*-finder.onnx")):
        raise InputError(f"{directory}: holds no networks made by `warmtrace train`")
    if not any(directory.glob(f"{camera}-*.onnx")):
        directory = WEIGHTS_DIRECTORY
    proposal_path, verifier_path = get_network_paths(directory, camera)
    for path in (proposal_path, verifier_path):
        if not path.is_file():
            raise InputError(f"{path}: no such network file")
    # Freeing a block this large raises glibc's mmap threshold. Otherwise each image's arrays are
    # unmapped and page-faulted in again, which costs a tenth of the detection time.
    np.empty(_MMAP_THRESHOLD_BYTES, np.uint8)
    return Networks(
        ProposalNetwork(camera, proposal_path, threads, device),
        Verifier(camera, verifier_path, threads, device),
    )
