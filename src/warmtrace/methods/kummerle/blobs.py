"""A multi-threshold blob detector: person-sized regions that are stable across thresholds.

Instead of labeling the image once per threshold, one scan splits every row into runs at all
thresholds and unions each with the runs above it, which gives the component tree.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numba import njit

from warmtrace.core.types import Array, ImageArray

MIN_AREA_PX = 4
MIN_THRESHOLD_COUNT = 2  # thresholds at which a blob must exist
_ROW, _START, _STOP, _ENCLOSING_RUN, _UNION_PARENT = range(5)  # run columns
_AREA, _SUM_X, _SUM_Y, _LEFT, _RIGHT, _TOP, _BOTTOM, _PARENT = range(8)  # region columns


@dataclass(frozen=True, eq=False)
class Blobs:
    """Sorted by descending contrast."""

    centers: Array  # (n, 2)
    contrasts: Array  # (n,), gray levels over which each stays separate and person-sized
    is_warm: Array  # (n,), else colder than its surroundings


def detect_blobs(gray: ImageArray, step: int, max_side_px: float, limit: int) -> Blobs:
    """Return up to `limit` warm and cold blobs, at thresholds `step` gray levels apart."""
    levels = cv2.LUT(cv2.GaussianBlur(gray, (3, 3), 0), (np.arange(256) // step).astype(np.uint8))
    low, high = (int(level) for level in cv2.minMaxLoc(levels)[:2])
    polarities = (levels - low, high - levels)
    warm, cold = (
        _link_nested_regions(_label_regions(_extract_runs(side)), float(max_side_px))
        for side in polarities
    )
    chains = np.vstack([warm, cold])
    order = np.argsort(-chains[:, 2], kind="stable")[:limit]
    return Blobs(chains[order, :2], chains[order, 2] * step, order < len(warm))


@njit(cache=True, nogil=True)
def _extract_runs(levels: ImageArray) -> Array:
    """Return every row's runs at or above each level, unioned with their 8-connected neighbors."""
    height, width = levels.shape
    total = 0
    for y in range(height):
        total += levels[y, 0]
        for x in range(width - 1):
            total += max(np.int32(levels[y, x + 1]) - np.int32(levels[y, x]), 0)
    runs = np.empty((total, 5), np.int32)
    next_run = np.full(total, -1, np.int32)  # the next run of the same level
    newest = np.full(257, -1, np.int32)
    first_reachable = np.full(
        257, -1, np.int32
    )  # the oldest run of each level that may still be touched
    edges = np.empty(width + 1, np.int32)
    count = 0
    for y in range(height):
        # Level changes are listed first, without branching: noise defeats branch prediction.
        edges[0], edge_count = 0, 1
        for x in range(1, width):
            edges[np.uint32(edge_count)] = x
            edge_count += levels[y, np.uint32(x)] != levels[y, np.uint32(x - 1)]
        edges[edge_count], level = width, 0
        for x in edges[: edge_count + 1]:
            next_level = np.int64(levels[y, x]) if x < width else 0
            while level < next_level:
                level += 1
                runs[count, _ROW], runs[count, _START] = y, x
                runs[count, _ENCLOSING_RUN], runs[count, _UNION_PARENT] = newest[level - 1], count
                if newest[level] < 0:
                    first_reachable[level] = count
                else:
                    next_run[newest[level]] = count
                newest[level] = count
                count += 1
            while level > next_level:
                run, other = newest[level], first_reachable[level]
                runs[run, _STOP] = x
                while runs[other, _ROW] < y - 1 or (
                    runs[other, _ROW] < y and runs[other, _STOP] < runs[run, _START]
                ):
                    other = next_run[other]
                first_reachable[level] = other
                own_root = run
                while runs[other, _ROW] < y and runs[other, _START] <= x:
                    root = other
                    while runs[root, _UNION_PARENT] != root:
                        runs[root, _UNION_PARENT] = runs[runs[root, _UNION_PARENT], _UNION_PARENT]
                        root = runs[root, _UNION_PARENT]
                    runs[max(root, own_root), _UNION_PARENT] = min(root, own_root)
                    own_root, other = min(root, own_root), next_run[other]
                level -= 1
    return runs


@njit(cache=True, nogil=True)
def _label_regions(runs: Array) -> Array:
    """Return the connected components of every level. Each follows its parent."""
    count = 0
    for run in range(len(runs)):
        count += runs[run, _UNION_PARENT] == run
    regions = np.zeros((count, 8), np.int64)
    region_of_run = np.empty(len(runs), np.int32)
    count = 0
    for run in range(len(runs)):
        y, start, stop = runs[run, _ROW], runs[run, _START], runs[run, _STOP]
        if runs[run, _UNION_PARENT] == run:
            r, enclosing = count, runs[run, _ENCLOSING_RUN]
            regions[r, _PARENT] = region_of_run[enclosing] if enclosing >= 0 else -1
            regions[r, _LEFT], regions[r, _TOP] = start, y
            count += 1
        else:
            r = region_of_run[runs[run, _UNION_PARENT]]  # a run's union parent always precedes it
        region_of_run[run] = r
        regions[r, _AREA] += stop - start
        regions[r, _SUM_X] += (stop - start) * (start + stop)  # doubled, to stay integral
        regions[r, _SUM_Y] += (stop - start) * (2 * y + 1)
        regions[r, _LEFT] = min(regions[r, _LEFT], start)
        regions[r, _RIGHT] = max(regions[r, _RIGHT], stop)
        regions[r, _BOTTOM] = y + 1
    return regions


@njit(cache=True, nogil=True)
def _link_nested_regions(regions: Array, max_side_px: float) -> Array:
    """Return rows of x, y and length for each chain of nested person-sized regions.

    Where chains merge, such as a head and legs, the longest continues and the others end.
    """
    chains = np.zeros((len(regions), 3))  # x and y are summed until the chain ends
    is_terminal = np.ones(len(regions), np.bool_)
    best_child = np.full(len(regions), -1)
    for r in range(len(regions) - 1, -1, -1):
        area, parent = regions[r, _AREA], regions[r, _PARENT]
        side = max(regions[r, _RIGHT] - regions[r, _LEFT], regions[r, _BOTTOM] - regions[r, _TOP])
        if area < MIN_AREA_PX or side > max_side_px:
            continue
        if best_child[r] >= 0:
            is_terminal[best_child[r]] = False
            for column in range(3):
                chains[r, column] = chains[best_child[r], column]
        chains[r, 0] += regions[r, _SUM_X] / (2 * area)
        chains[r, 1] += regions[r, _SUM_Y] / (2 * area)
        chains[r, 2] += 1
        if parent >= 0 and (best_child[parent] < 0 or chains[r, 2] > chains[best_child[parent], 2]):
            best_child[parent] = r
    count = 0
    for r in range(len(regions)):
        x, y, length = chains[r, 0], chains[r, 1], chains[r, 2]
        if is_terminal[r] and length >= MIN_THRESHOLD_COUNT:
            chains[count, 0], chains[count, 1], chains[count, 2] = x / length, y / length, length
            count += 1
    return chains[:count]
