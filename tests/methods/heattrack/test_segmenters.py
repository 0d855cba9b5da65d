import cv2
import numpy as np
import pytest

from warmtrace.core import boxes
from warmtrace.core.detections import Detections
from warmtrace.core.errors import InputError
from warmtrace.core.frame import Frame
from warmtrace.core.pose import Lens, Pose
from warmtrace.core.rig import Rig
from warmtrace.core.settings.heattrack import HeatTrackSettings
from warmtrace.lab.evaluate.detection import compute_ap
from warmtrace.lab.labels import read_coco
from warmtrace.methods.common.model_files import read_model
from warmtrace.methods.heattrack import BUNDLED_MODEL_DIRECTORY, dpm_search, lbp, segmenters
from warmtrace.methods.heattrack.detector import CASCADE_MODEL, GuidedDetector, get_height_range


def compute_reference_code(patch, left, top, width, height):
    sums = patch[top : top + 3 * height, left : left + 3 * width].astype(int)
    sums = sums.reshape(3, height, 3, width).sum(axis=(1, 3)).ravel()
    return int("".join(str(int(sums[k] >= sums[4])) for k in (0, 1, 2, 5, 8, 7, 6, 3)), 2)


@pytest.mark.parametrize("ends", [(8, 16, 32), (5, 16, 31, 130)])
def test_scan_equals_reference_cascade(ends):
    full = read_model(lbp.Cascade, BUNDLED_MODEL_DIRECTORY / CASCADE_MODEL)
    end = ends[-1]
    arrays = (full.blocks[:end], full.subsets[:end], full.leaves[:end])
    thresholds = np.array([-0.6, -0.3, 0.1, -2])[: len(ends)]
    cascade = lbp.Cascade(*arrays, np.array(ends), thresholds, full.aspect, full.logit_coefficients)
    noise = np.random.default_rng(1).integers(0, 256, (61, 75), np.uint8)
    image = cv2.normalize(cv2.GaussianBlur(noise, (0, 0), 2), None, 100, 255, cv2.NORM_MINMAX)
    expected = {}
    for y in range(0, 61 - 23, 2):
        for x in range(0, 75 - 17, 2):
            codes = [
                compute_reference_code(image[y:, x:], *block) for block in cascade.blocks.tolist()
            ]
            totals = np.cumsum(cascade.votes[np.arange(end), codes])[cascade.stage_ends - 1]
            if (totals >= cascade.stage_thresholds).all():
                expected[x, y] = totals[-1] - cascade.stage_thresholds[-1]
    corners, margins = cascade.scan_image(image)
    assert len(expected) > 10
    assert dict(zip(map(tuple, corners.tolist()), margins, strict=True)) == pytest.approx(
        expected, abs=1e-4
    )


def test_valley_separates_person_and_dilation_joins_hot_spots():
    gray = np.random.default_rng(0).normal(80, 8, (120, 160)).astype(np.uint8)
    gray[40:46, 50:56] = gray[49:64, 48:58] = 200
    assert 110 < segmenters.find_valley_threshold(gray) < 200
    detections = segmenters.segment_hot_regions(gray, (13, 100))
    assert detections.boxes.tolist() == [[46, 38, 60, 66]]


@pytest.mark.parametrize("name", ["lbp", "hog", "threshold"])
@pytest.mark.parametrize("shape", [(1, 1), (5, 200), (90, 120)])
@pytest.mark.parametrize("level", [0, 255])
def test_flat_image_gives_no_regions(name, shape, level):
    detector = GuidedDetector(HeatTrackSettings(segmenter=name))
    assert len(detector.segment_thermal(Frame(0, 1, np.full(shape, level, np.uint8)))) == 0


def test_pose_narrows_the_height_range():
    gray = np.zeros((512, 640), np.uint8)
    pose = Pose(height_m=30, pitch_deg=-90, lens=Lens.from_35mm(40))
    length = 1.7 * pose.lens.focal_px(640, 512) / 30
    low, high = get_height_range(Frame(0, 1, gray, pose=pose), (13, 160))
    assert 13 < low < length < high < 160
    assert get_height_range(Frame(0, 1, gray), (13, 160)) == (13, 160)


def test_missing_hog_descriptor_error_names_the_package(monkeypatch):
    monkeypatch.delattr(cv2, "HOGDescriptor")
    with pytest.raises(InputError, match="opencv-contrib-python-headless"):
        GuidedDetector(HeatTrackSettings(segmenter="hog"))


@pytest.mark.parametrize(("name", "step", "min_ap"), [("lbp", 20, 0.5), ("hog", 50, 0.3)])
def test_hit_uav_average_precision(data, name, step, min_ap):
    truth = [p for p in read_coco(data / "thermal/hit-uav/val.json") if len(p.people)][::step]
    detector = GuidedDetector(HeatTrackSettings(segmenter=name, max_thermal_px=40))
    detections = [detector.segment_thermal(Frame(0, 1, cv2.imread(str(p.path), 0))) for p in truth]
    assert compute_ap(truth, detections, 0.3) > min_ap
    assert all((boxes.compute_areas(batch.boxes) > 0).all() for batch in detections)


def test_every_strong_region_in_a_crowd_is_searched(monkeypatch):
    def accept_all(model, bgr, regions, heights, min_score):
        return regions, np.zeros(len(regions)), np.arange(len(regions))

    monkeypatch.setattr(dpm_search, "search_regions", accept_all)
    detector = GuidedDetector(HeatTrackSettings())
    centers = np.indices((10, 5)).reshape(2, -1).T * 50.0 + 25
    region_boxes = boxes.from_centers(centers, np.array([12, 26]))
    visible = Frame(0, 1, np.full((250, 500), 128, np.uint8))
    for score, searched in ((0.5, 50), (0.05, 40)):
        regions = Detections(region_boxes, np.full(50, score))
        assert len(detector.confirm_regions(visible, Rig(np.eye(3)), regions)[0]) == searched
