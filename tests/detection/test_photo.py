import numpy as np
import pytest

from warmtrace import Detections, InputError
from warmtrace.core import boxes
from warmtrace.detection.loading import WEIGHTS_DIRECTORY, Networks, load_networks
from warmtrace.detection.photo import detect_photo
from warmtrace.detection.tiling import compute_scales, get_length_range
from warmtrace.detection.tta import average_passes, propose_with_tta


class BrightRegionNetwork:
    """Proposes the bounding box of the nonzero pixels."""

    def __init__(self):
        self.call_count = 0

    def detect(self, image, scales=()):
        self.call_count += 1
        rows, columns = np.nonzero(image)
        box = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        return Detections(np.array([box], float), np.array([0.8]))


class FixedNetworks:
    """Returns the given proposals, and verifier logits by proposal index."""

    def __init__(self, scores, logits):
        spaced = np.array([20.0, 40, 30, 72]) + np.outer(range(len(scores)), [70, 0, 70, 0])
        self.proposals, self.logits = Detections(spaced, np.array(scores)), np.array(logits, float)

    def detect(self, image):
        return self.proposals

    def extract_crop(self, image, box):
        return box

    def verify(self, crops):
        self.verified_count = len(crops)
        return self.logits[: len(crops)], np.reshape(crops, (-1, 4))


@pytest.mark.parametrize(("box", "call_count"), [((15, 10, 23, 30), 1), ((15, 10, 20, 19), 2)])
def test_only_small_people_get_a_second_pass_and_keep_their_box(box, call_count):
    image, network = np.zeros((60, 100), np.uint8), BrightRegionNetwork()
    image[box[1] : box[3], box[0] : box[2]] = 200
    proposals = propose_with_tta(network, image)
    assert network.call_count == call_count
    assert proposals.boxes == pytest.approx(np.array([box]))
    assert proposals.scores == pytest.approx([0.8])


def test_proposal_missed_by_one_pass_is_kept_with_a_lower_score():
    in_both, in_one = np.array([0.0, 0, 10, 20]), np.array([50.0, 0, 60, 20])
    first = Detections(np.array([in_one, in_both]), np.array([0.6, 0.5]))
    averaged = average_passes([first, Detections(in_both[None] + 2, np.array([0.5]))])
    assert averaged.boxes == pytest.approx(np.array([in_both + 1, in_one]))
    assert averaged.scores == pytest.approx([0.5, 0.6 / 2**0.5], abs=0.001)
    assert len(average_passes([Detections.empty(), Detections.empty()])) == 0


def test_verifier_reorders_proposals():
    networks = FixedNetworks([0.6, 0.3], [-5, 2])
    detections = detect_photo(Networks(networks, networks), np.zeros((512, 1600, 3), np.uint8))
    assert detections.boxes[0] == pytest.approx(networks.proposals.boxes[1])
    assert detections.scores[0] > 0.5 > detections.scores[1:].max(initial=0)


def test_every_confident_proposal_of_a_crowd_is_verified():
    networks = FixedNetworks([0.7] * 18 + [0.02] * 2, [1] * 20)
    detect_photo(Networks(networks, networks), np.zeros((512, 1600, 3), np.uint8))
    assert networks.verified_count == 18


@pytest.mark.parametrize("seed", range(10))
def test_scales_cover_every_length_up_to_the_whole_image(seed):
    width, height = np.random.default_rng(seed).integers(1, 8000, 2)
    scales = compute_scales(width, height)
    ranges = np.array([get_length_range(scales, index) for index in range(len(scales))])
    assert (ranges[1:, 0] < ranges[:-1, 1]).all()
    assert min(width, height) * scales[-1] <= 80


@pytest.mark.parametrize("shape", [(1, 1), (3, 700), (17, 5, 3)])
def test_tiny_image_has_only_valid_boxes(shape):
    image = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    networks = load_networks("thermal" if len(shape) == 2 else "visible", None, 1, "cpu")
    detections = detect_photo(networks, image)
    assert (boxes.get_sizes(detections.boxes) >= 1).all()
    assert (detections.boxes[:, 2:] <= shape[1::-1]).all()


def test_network_with_the_earlier_output_format_is_refused(tmp_path):
    for path in WEIGHTS_DIRECTORY.glob("thermal-*"):
        (tmp_path / path.name).write_bytes(
            path.read_bytes().replace(b"predictions", b"other_cells")
        )
    with pytest.raises(InputError, match="train it again"):
        load_networks("thermal", tmp_path, 1, "cpu")


def test_low_contrast_thermal_box_ranks_below_warm_and_cold_ones():
    networks, image = FixedNetworks([0.5] * 3, [0] * 3), np.full((120, 220), 120, np.uint8)
    for box, level in zip(networks.proposals.boxes.astype(int), (240, 10, 125), strict=True):
        image[box[1] : box[3], box[0] : box[2]] = level
    detections = detect_photo(Networks(networks, networks), image)
    warm, cold, faint = detections.scores[np.argsort(detections.boxes[:, 0])]
    assert warm == cold > faint > 0.1
