"""DPM search in regions of an image, or in all of it (Flynn, section 3.1.5)."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from warmtrace.core import boxes
from warmtrace.core.types import Array, Boxes, ImageArray
from warmtrace.imaging.pyramid import ImagePyramid, make_scale_series
from warmtrace.methods.heattrack import fhog
from warmtrace.methods.heattrack.dpm import PERSON_HEIGHT_CELLS, ROOT_SIZE, DeformablePartsModel

LEVELS_PER_OCTAVE = 5
_CELL_PX = 2 * fhog.FINE_CELL_PX
_PERSON_HEIGHT_PX = PERSON_HEIGHT_CELLS * _CELL_PX
_MARGIN_CELLS = 1  # around the outermost roots, for part displacement
_SHEET_CELLS = 4000  # small tiles are packed into one image, since each pass has a fixed cost
_TILE_ROOTS = 128  # per side; splitting large regions bounds memory
_MIN_SHEET_FILL = 0.75  # a tile's width over its sheet's
_MIN_ASPECT = 0.4  # of a person who must fit in the region
_EXTRA_ROOTS = 2.5  # per axis; extends the search about one cell beyond the region
_MAX_BOXES = 3000
_MAX_INTERSECTION_OVER_MIN = 0.5


@dataclass(frozen=True)
class Tile:
    """A grid of root positions at one scale."""

    pyramid: ImagePyramid
    height: float  # of a person, in image pixels
    first_center: Array  # of the top left root, in image pixels
    columns: int
    rows: int
    region_index: int = 0

    @property
    def stride_px(self) -> float:
        return self.height / PERSON_HEIGHT_CELLS

    @property
    def size_cells(self) -> tuple[int, int]:
        padding = 2 * _MARGIN_CELLS - 1
        return self.columns + ROOT_SIZE[0] + padding, self.rows + ROOT_SIZE[1] + padding

    def render_image(self) -> ImageArray:
        left, top = self.first_center - (np.array(ROOT_SIZE) / 2 + _MARGIN_CELLS) * self.stride_px
        width, height = self.size_cells
        return self.pyramid.extract_region(
            _PERSON_HEIGHT_PX / self.height, left, top, width * _CELL_PX, height * _CELL_PX
        )

    def get_boxes(self, aspects: Array, rows: Array, columns: Array) -> Boxes:
        size = np.c_[aspects, np.ones(len(aspects))] * self.height
        return boxes.from_centers(self.first_center + np.c_[columns, rows] * self.stride_px, size)


@dataclass(frozen=True)
class ScoredTile:
    """One tile's scores, and its sheet's features for the trainer."""

    tile: Tile
    scores: Array  # (components, rows, columns)
    corner: tuple[int, int]  # the x and y of the tile's first root in the sheet
    coarse: Array
    fine: Array
    part_responses: Array


def generate_tiles(
    pyramid: ImagePyramid, region: Array, heights: Array, region_index: int = 0
) -> Iterator[Tile]:
    """Yield the root positions at which a person of each height fits in `region`."""
    center, size = boxes.get_centers(region), boxes.get_sizes(region)
    for height in heights:
        stride_px = height / PERSON_HEIGHT_CELLS
        slack = np.maximum(size - (_MIN_ASPECT * height, height), 0)
        columns, rows = (slack / stride_px + _EXTRA_ROOTS).astype(int)
        first = center - np.array([columns - 1, rows - 1]) * stride_px / 2
        for y in range(0, rows, _TILE_ROOTS):
            for x in range(0, columns, _TILE_ROOTS):
                count = min(columns - x, _TILE_ROOTS), min(rows - y, _TILE_ROOTS)
                yield Tile(
                    pyramid, height, first + np.array([x, y]) * stride_px, *count, region_index
                )


def score_tiles(model: DeformablePartsModel, tiles: Iterable[Tile]) -> Iterator[ScoredTile]:
    """Components are those of `model.with_mirrors`."""
    for group in _pack_sheets(sorted(tiles, key=lambda tile: -tile.columns)):
        tops = np.cumsum([0, *(tile.size_cells[1] for tile in group)])
        sheet = np.zeros((tops[-1] * _CELL_PX, group[0].size_cells[0] * _CELL_PX, 3), np.uint8)
        for tile, top in zip(group, tops * _CELL_PX, strict=False):
            image = tile.render_image()
            width = image.shape[1]
            sheet[top : top + len(image), :width] = image
            sheet[top : top + len(image), width:] = image[:, -1:]
        coarse, fine = fhog.compute_features(sheet)
        scores, part_responses = model.with_mirrors.score_positions(coarse, fine)
        for tile, y in zip(group, tops + _MARGIN_CELLS, strict=False):
            tile_scores = scores[:, y : y + tile.rows, _MARGIN_CELLS : _MARGIN_CELLS + tile.columns]
            yield ScoredTile(
                tile, tile_scores, (_MARGIN_CELLS, int(y)), coarse, fine, part_responses
            )


def _pack_sheets(tiles: list[Tile]) -> Iterator[list[Tile]]:
    group: list[Tile] = []
    rows = 0
    for tile in tiles:
        width = group[0].size_cells[0] if group else 0
        if (rows + tile.size_cells[1]) * width > _SHEET_CELLS or tile.size_cells[
            0
        ] < _MIN_SHEET_FILL * width:
            yield group
            group, rows = [], 0
        group.append(tile)
        rows += tile.size_cells[1]
    if group:
        yield group


def search_regions(
    model: DeformablePartsModel, bgr: ImageArray, regions: Boxes, heights: Array, min_score: float
) -> tuple[Boxes, Array, Array]:
    """Return the boxes, scores and region indices of the detections, best first.

    `heights` is (regions, 2): the minimum and maximum person height in each.
    """
    pyramid = ImagePyramid(bgr)
    tiles = [
        tile
        for index, (region, (low, high)) in enumerate(zip(regions, heights, strict=True))
        for tile in generate_tiles(
            pyramid, region, make_scale_series(low, high, LEVELS_PER_OCTAVE), index
        )
    ]
    hits = [np.zeros((0, 6))]
    for scored in score_tiles(model, tiles):
        best = scored.scores.max(axis=0)
        rows, columns = np.nonzero(best > min_score)
        if len(rows):
            aspects = model.with_mirrors.aspects[scored.scores[:, rows, columns].argmax(axis=0)]
            detected = scored.tile.get_boxes(aspects, rows, columns)
            hits.append(
                np.c_[detected, best[rows, columns], np.full(len(rows), scored.tile.region_index)]
            )
    table = np.vstack(hits)
    table = table[np.argsort(-table[:, 4])[:_MAX_BOXES]]
    table = table[_suppress_covered(table[:, :4])]
    return table[:, :4], table[:, 4], table[:, 5].astype(int)


def search_full_frame(
    model: DeformablePartsModel, bgr: ImageArray, heights: tuple[float, float], min_score: float
) -> tuple[Boxes, Array]:
    height, width = bgr.shape[:2]
    height_ranges = np.array([[heights[0], min(heights[1], height)]])
    return search_regions(
        model, bgr, np.array([[0.0, 0, width, height]]), height_ranges, min_score
    )[:2]


def _suppress_covered(ranked: Boxes) -> list[int]:
    """NMS by intersection over the smaller area. `ranked` is sorted by descending score."""
    kept, remaining = [], np.arange(len(ranked))
    areas = boxes.compute_areas(ranked)
    while len(remaining):
        kept.append(int(remaining[0]))
        intersections = boxes.compute_intersection_areas(ranked[remaining[:1]], ranked[remaining])[
            0
        ]
        remaining = remaining[
            intersections
            <= _MAX_INTERSECTION_OVER_MIN * np.minimum(areas[remaining], areas[remaining[0]])
        ]
    return kept
