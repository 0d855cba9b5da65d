"""Each addition to the paper's detector, disabled in turn; and objectness from both cameras."""

from collections.abc import Iterator

from benchmarks.harness import Table, format_percent, get_data_directory
from benchmarks.kummerle import clips
from benchmarks.kummerle.pairs import measure_curve
from benchmarks.replication import TRACKING_IOU, pool_idf1
from warmtrace.core.frame import FramePair
from warmtrace.footage.images.decoder import read_image
from warmtrace.lab.evaluate.tracking import score_tracks
from warmtrace.lab.train.kummerle.train import split_datasets

_DATASETS = ("hit-uav", "asl")
_ADDITIONS = ("box_shift_heights", "cold_penalty", "contrast_bonus", "sparsity_bonus")


def make_tables(quick: bool) -> Iterator[Table]:
    splits = [split_datasets([get_data_directory() / "thermal" / name])[1] for name in _DATASETS]
    sets = [
        [
            (image, FramePair(0.0, read_image(image.path, "thermal")))
            for image in split[:: 20 if quick else 2]
        ]
        for split in splits
    ]
    rows = []
    for settings in {}, *({name: 0} for name in _ADDITIONS):
        rates = [f"{measure_curve(pairs, **settings).log_average_miss_rate:.2f}" for pairs in sets]
        results = [
            (clip.truth, clip.collect_tracks(clips.create_method(**settings).update))
            for clip in clips.load_asl_clips(quick)
        ]
        label = f"`{next(iter(settings))} = 0`" if settings else "defaults"
        rows.append([label, *rates, format_percent(pool_idf1(results))])
    yield Table(
        "kummerle: ablation",
        ["Setting", *_DATASETS, "IDF1, ASL clips pooled"],
        rows,
        "Log-average miss rate on the training images that are held out for calibration.",
    )

    rows = []
    for clip in clips.load_paired_clips(quick)[1:]:
        for is_enabled in False, True:
            tracks = clip.collect_tracks(clips.create_method(visible_objectness=is_enabled).update)
            scores = score_tracks(clip.truth, tracks, TRACKING_IOU)
            cells = map(format_percent, (scores.recall, scores.precision))
            rows.append([clip.name, str(is_enabled).lower(), *cells, len(set(tracks.ids))])
    columns = ["Clip", "`visible_objectness`", "Recall", "Precision", "`likely` tracks"]
    yield Table("kummerle: the whole system with objectness from both cameras", columns, rows)
