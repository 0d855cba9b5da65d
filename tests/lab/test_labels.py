import json

import numpy as np
import pytest
from PIL import Image

from warmtrace.core.errors import InputError
from warmtrace.lab.evaluate.ground_truth import read_ground_truth
from warmtrace.lab.evaluate.mot import read_mot_labels
from warmtrace.lab.labels import read_coco_dataset, read_labels


def write_coco(path, names):
    content = {
        "images": [{"id": 1, "file_name": "a.jpg"}],
        "categories": [{"id": id_, "name": name} for id_, name in enumerate(names)],
        "annotations": [
            {"image_id": 1, "category_id": id_, "bbox": [id_, 0, 5, 5]} for id_ in range(len(names))
        ],
    }
    path.write_text(json.dumps(content))
    return path


def test_categories_named_as_people_are_counted(tmp_path):
    people = ["Person", "person_lying", "StandingHuman", "PEDESTRIAN"]
    others = ["car", "not-person", "human head", "personal item"]
    (image,), categories = read_coco_dataset(write_coco(tmp_path / "a.json", people + others))
    assert (list(categories.counted), list(categories.dropped)) == (people, others)
    assert len(image.people) == 4


def test_other_categories_must_be_requested(tmp_path):
    path = write_coco(tmp_path / "a.json", ["boat", "swimmer"])
    with pytest.raises(InputError, match="boat, swimmer"):
        read_coco_dataset(path)
    with pytest.raises(InputError, match="no category is diver"):
        read_coco_dataset(path, ["diver"])
    assert read_coco_dataset(path, ["Swimmer"]).categories.counted == {"swimmer": 1}
    assert read_coco_dataset(write_coco(path, ["swimmer"])).categories.counted == {"swimmer": 1}


@pytest.mark.parametrize(
    ("endings", "expected_scores", "dropped"),
    [
        (["1,1,0.5", "1,3,1", "0,7,1", "0,1,1"], {0: 1, 2: 0, 3: 0}, {"car": 1}),
        (["1,1,0,0", "1,2,0,1", "1,4,1,2", "0,0,0,0"], {0: 1, 1: 1, 3: 0}, {"car": 1}),
        (["1,-1,-1,-1", "0,-1,-1,-1"], {0: 1, 1: 0}, {}),
        (["1,-4.1,7.25,0", "1,3,-2.5,0"], {0: 1, 1: 1}, {}),
        (["1,0,0,0", "1,0,0,0"], {0: 1, 1: 1}, {}),
        (["1,0,1", "1,0,1"], {0: 1, 1: 1}, {}),
        (["1", "1,3,1"], {0: 1}, {"car": 1}),
    ],
    ids=["MOT17", "VisDrone", "MOT15", "world coordinates", "zeros", "one unknown class", "ragged"],
)
def test_mot_class_column_selects_people(tmp_path, endings, expected_scores, dropped):
    path = tmp_path / "gt.txt"
    path.write_text("".join(f"1,{id_},1,1,5,5,{ending}\n" for id_, ending in enumerate(endings)))
    table, categories = read_mot_labels(path)
    assert dict(zip(table.ids, table.scores, strict=True)) == expected_scores
    assert categories.dropped == dropped


def test_mot17_static_people_can_be_counted_and_cars_never_are(tmp_path):
    path = tmp_path / "gt.txt"
    path.write_text("1,1,1,1,5,5,1,1,1\n1,2,1,1,5,5,0,7,1\n")
    assert read_mot_labels(path, ["pedestrian", "static person"])[0].scores.tolist() == [1, 1]
    path.write_text("1,1,1,1,5,5,1,3,1\n")
    assert len(read_mot_labels(path)[0]) == 0


def write_yolo(root, pattern, split, text, orientation=1):
    image_directory, label_directory = (
        root / pattern.format(kind=kind, split=split) for kind in ("images", "labels")
    )
    image_directory.mkdir(parents=True)
    label_directory.mkdir(parents=True)
    exif = Image.Exif()
    exif[0x0112] = orientation
    for name in "a", "background":
        Image.new("L", (200, 100)).save(image_directory / f"{name}.jpg", exif=exif)
    (label_directory / "a.txt").write_text(text)
    return label_directory


@pytest.mark.parametrize("pattern", ["{kind}/{split}", "{split}/{kind}"])
def test_yolo_uses_class_names_and_the_right_split(tmp_path, pattern):
    write_yolo(tmp_path, pattern, "train", "1 0.1 0.1 0.2 0.2\n")
    labels = write_yolo(tmp_path, pattern, "val", "0 0.2 0.2 0.1 0.1\r\n1 0.5 0.5 0.1 0.2\r\n")
    (tmp_path / "data.yaml").write_text("names:\n  0: car\n  1: person\n")
    for path in tmp_path, tmp_path / "data.yaml", labels:
        truth = read_ground_truth(path)
        assert [image.people.tolist() for image in truth.labels] == [[[90, 40, 110, 60]], []]
        assert truth.categories.dropped == {"car": 1}
    assert read_labels(tmp_path)[0].people == pytest.approx(np.array([[0, 0, 40, 20]]))


def test_yolo_boxes_follow_exif_orientation(tmp_path):
    write_yolo(tmp_path, "{kind}", "", "0 0.5 0.5 0.1 0.1\n3 0.5 0.5 0.1 0.1\n", orientation=6)
    assert read_labels(tmp_path)[0].people.tolist() == [[45, 90, 55, 110]]


@pytest.mark.parametrize("text", ["0 50 50 10 10", "0 0.5 0.5 0.1", "nan 0.5 0.5 0.1 0.1", "a b"])
def test_invalid_yolo_file_is_named(tmp_path, text):
    write_yolo(tmp_path, "{kind}", "", text)
    with pytest.raises(InputError, match=r"a\.txt"):
        read_labels(tmp_path)
