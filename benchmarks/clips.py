"""The default method on real clips."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import warmtrace
from benchmarks.harness import Table, format_percent, get_data_directory
from warmtrace.lab.evaluate.mot import MotTable, read_mot
from warmtrace.lab.evaluate.tracking import score_target, score_tracks

# Camera and IoU threshold.
_LABELED_CLIPS = {
    "asl-building": ("thermal", 0.3),
    "asl-street-a": ("thermal", 0.3),
    "asl-street-b": ("thermal", 0.3),
    "pets09": ("visible", 0.5),
}
_SINGLE_TARGET_CLIPS = ("uav123-group2", "uav123-person9")
_UNLABELED_CLIPS = ("aos-field", "aos-canopy", "aos-conifers", "tno-camp", "vtuav-traffic")


def track_clip(name: str, *cameras: str, **options) -> tuple[list, MotTable]:
    """Return the people and the first camera's MOT file, as `warmtrace track` writes them."""
    clip_directory = get_data_directory() / "clips" / name
    sources = {camera: next(clip_directory.glob(f"{camera}*")) for camera in cameras}
    with tempfile.TemporaryDirectory() as directory:
        people = warmtrace.track(out=directory, threads=1, **sources, **options).people
        return people, read_mot(next(Path(directory).glob(f"tracks/*.{cameras[0]}.txt")))


def run(quick: bool) -> Iterator[Table]:
    rows = []
    for name in ["asl-street-b"] if quick else _LABELED_CLIPS:
        camera, iou = _LABELED_CLIPS[name]
        truth = read_mot(get_data_directory() / "clips" / name / "gt.txt")
        scores = score_tracks(truth, track_clip(name, camera)[1], iou)
        figures = scores.idf1, scores.hota, scores.recall, scores.precision
        rows.append([name, str(iou), *map(format_percent, figures)])
    yield Table("All people labeled", ["Clip", "IoU", "IDF1", "HOTA", "Recall", "Precision"], rows)
    if quick:
        return
    rows = []
    for name in _SINGLE_TARGET_CLIPS:
        truth = read_mot(get_data_directory() / "clips" / name / "target.txt")
        target_scores = score_target(truth, track_clip(name, "visible")[1], 0.3)
        rows.append([name, format_percent(target_scores.coverage), len(target_scores.ids)])
    yield Table("One person labeled", ["Clip", "Frames covered at IoU 0.3", "Ids"], rows)
    yield count_entries(_UNLABELED_CLIPS)


def count_entries(names: tuple[str, ...], settings: warmtrace.Settings | None = None) -> Table:
    rows = []
    for name in names:
        tiers = [person.tier for person in track_clip(name, "thermal", settings=settings)[0]]
        rows.append([name, tiers.count("likely"), tiers.count("possible")])
    return Table("No labels, thermal alone", ["Clip", "Likely", "Possible"], rows)
