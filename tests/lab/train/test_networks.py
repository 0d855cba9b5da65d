# ruff: noqa: E402
import cv2
import numpy as np
import pytest

from warmtrace import InputError, Progress
from warmtrace.core import boxes
from warmtrace.detection.loading import WEIGHTS_DIRECTORY, load_networks
from warmtrace.detection.photo import detect_photo
from warmtrace.detection.runtime import open_network
from warmtrace.lab.simulate.texture import generate_ground_texture

torch = pytest.importorskip("torch", reason="needs the train extra")

from warmtrace.lab.train.augmentation.geometric import warp_crop
from warmtrace.lab.train.augmentation.pseudo_thermal import convert_to_pseudo_thermal
from warmtrace.lab.train.augmentation.sample import NO_BOXES, Sample
from warmtrace.lab.train.networks import loop, train
from warmtrace.lab.train.networks.batch import create_batch
from warmtrace.lab.train.networks.config import DatasetSource, TrainingConfig
from warmtrace.lab.train.networks.convnext import ConvNextModel
from warmtrace.lab.train.networks.imagenet import load_imagenet_weights
from warmtrace.lab.train.networks.proposal_model import ProposalModel
from warmtrace.lab.train.networks.resnet import ResNetModel
from warmtrace.lab.train.networks.restore import restore_weights


def draw_ring(rng):
    """The targets of these tests are rings, which the bundled networks do not detect."""
    image = rng.integers(70, 90, (128, 160), np.uint8)
    x, y = rng.integers(25, 100, 2).tolist()
    cv2.circle(image, (x, y), 9, 220, 2)
    return image, np.array([x - 10, y - 10, x + 11, y + 11])


@pytest.fixture
def yolo_directory(tmp_path):
    rng, directory = np.random.default_rng(0), tmp_path / "set"
    for name in ("images", "labels"):
        (directory / name).mkdir(parents=True)
    for index in range(12):
        image, box = draw_ring(rng)
        cv2.imwrite(str(directory / f"images/{index}.png"), image)
        row = np.r_[boxes.get_centers(box), boxes.get_sizes(box)] / (160, 128, 160, 128)
        (directory / f"labels/{index}.txt").write_text("0 {} {} {} {}\n".format(*row))
    return directory


@pytest.mark.parametrize(
    ("camera", "name", "create_model"),
    [
        ("thermal", "finder", lambda: ProposalModel(1)),
        ("visible", "finder", lambda: ProposalModel(3)),
        ("thermal", "judge", ResNetModel),
        ("visible", "judge", ConvNextModel),
    ],
)
def test_restored_weights_reproduce_the_bundled_network(camera, name, create_model):
    model, path = create_model(), WEIGHTS_DIRECTORY / f"{camera}-{name}.onnx"
    texture = getattr(generate_ground_texture(np.random.default_rng(0), (48 * 8, 48), 10), camera)
    planes = create_batch([Sample(c, NO_BOXES, NO_BOXES) for c in np.split(texture, 8)]).planes
    restore_weights(model, planes, path)
    expected = open_network(path, camera, 1, "cpu")(planes.contiguous().numpy())
    difference = model(planes).detach().numpy() - expected
    assert np.abs(difference).mean() < 0.05 * expected.std()  # quantization error


@pytest.mark.parametrize("seed", range(20))
def test_warped_box_stays_centered_on_its_object(seed):
    rng, image = np.random.default_rng(seed), np.zeros((300, 300), np.uint8)
    cv2.ellipse(image, (140, 160), (6, 14), 0, 0, 360, 255, -1)
    sample = Sample(image, np.array([[134.0, 146, 147, 175]]), NO_BOXES)
    crop = warp_crop(
        rng, sample, np.array([150.0, 150]), rng.uniform(0.6, 1.6), 128, cv2.BORDER_CONSTANT
    )
    actual = boxes.from_ltwh(np.array([cv2.boundingRect((crop.image > 127).view("u1"))], float))
    assert boxes.compute_iou(crop.people, actual).item() > 0.75


def test_pseudo_thermal_warms_a_separable_person_and_ignores_a_camouflaged_one():
    image = np.full((120, 200, 3), (50, 110, 60), np.uint8)
    cv2.ellipse(image, (50, 60), (8, 16), 0, 0, 360, (200, 60, 30), -1)
    people = np.array([[41.0, 43, 60, 78], [141, 43, 160, 78]])
    sample = convert_to_pseudo_thermal(np.random.default_rng(0), Sample(image, people, NO_BOXES))
    ((x, y),) = boxes.get_centers(sample.people).astype(int)
    assert sample.image[y, x] > np.median(sample.image) + 30
    assert boxes.get_centers(sample.ignored)[0, 0] == pytest.approx(3 * x, rel=0.05)


def test_imagenet_file_of_another_architecture_is_refused(tmp_path):
    from safetensors.torch import save_file

    save_file({"stem.0.weight": torch.zeros(96, 3, 4, 4)}, path := tmp_path / "model.safetensors")
    with pytest.raises(InputError, match="not timm's ResNet-18 weights"):
        load_imagenet_weights(ResNetModel(), path)


def test_interrupted_run_resumes_and_learns(yolo_directory, tmp_path, monkeypatch):
    class StepCounter(Progress):
        def __init__(self, interrupt_at=None):
            self.interrupt_at, self.step_count = interrupt_at, 0

        def advance(self, frames):
            self.step_count += frames
            if self.step_count == self.interrupt_at:
                raise KeyboardInterrupt

    monkeypatch.setattr(loop, "CHECKPOINT_INTERVAL_STEPS", 20)
    monkeypatch.setattr(train, "BATCH_IMAGE_COUNT", 3)
    sources = (DatasetSource(yolo_directory),)
    config = TrainingConfig("thermal", sources, 60, 40, initial_directory=WEIGHTS_DIRECTORY)
    with pytest.raises(KeyboardInterrupt):
        train.train_networks(config, tmp_path, 1, StepCounter(25))
    train.train_networks(config, tmp_path, 1, resumed := StepCounter())
    assert resumed.step_count == 40 + 40

    image, box = draw_ring(np.random.default_rng(99))

    def get_ring_score(models):
        detections = detect_photo(load_networks("thermal", models, 1, "cpu"), image)
        is_match = boxes.compute_iou(detections.boxes, box[None])[:, 0] > 0.5
        return detections.scores[is_match].max(initial=0)

    assert get_ring_score(tmp_path) > 0.5 > get_ring_score(None)
    with pytest.raises(InputError, match="other data or options"):
        train.train_networks(TrainingConfig("thermal", sources, 5, 5), tmp_path, 1, Progress())


def test_command_writes_settings_that_detect_accepts(cli, yolo_directory, tmp_path):
    models, output_path = tmp_path / "own models", tmp_path / "detections.json"
    options = ("--steps", 2, "--no-staging", "--threads", 1, "--out", models)
    result = cli("train", "--visible", f"{yolo_directory}:0.5", *options)
    assert result.returncode == 0, result.stderr
    image_path, settings_path = yolo_directory / "images/0.png", models / "fused.toml"
    arguments = ("--visible", image_path, "--config", settings_path, "--out", output_path)
    assert cli("detect", *arguments).returncode == 0
    (models / "visible-judge.onnx").unlink()
    assert "visible-judge.onnx: no such network file" in cli("detect", *arguments).stderr
