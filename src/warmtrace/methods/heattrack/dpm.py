"""A deformable parts model (DPM): Felzenszwalb, Girshick, McAllester and Ramanan (2010).

A mixture of components, each with its mirror image. A component has a root filter, and part
filters at twice its resolution with a quadratic deformation cost around their anchors.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from numba import njit
from numpy.lib.stride_tricks import as_strided

from warmtrace.core.types import Array
from warmtrace.methods.heattrack.fhog import FEATURE_COUNT, MIRROR_PERMUTATION

ROOT_SIZE = (7, 10)  # width and height, in coarse cells
PART_SIZE = 5  # side, in fine cells
PERSON_HEIGHT_CELLS = 8  # centered in the root
_STRIP_CELLS = 4096  # per matrix product, to stay in the CPU cache


@dataclass(frozen=True, eq=False)
class DeformablePartsModel:
    """With no parts, it is a mixture of root filters."""

    FIELDS_BY_KEY: ClassVar[Mapping[str, str]] = {
        "roots": "roots",
        "parts": "parts",
        "anchors": "anchors",
        "costs": "deformation_costs",
        "biases": "biases",
        "aspects": "aspects",
        "odds": "logit_coefficients",
    }

    roots: Array  # (components, rows, columns, 31)
    parts: Array  # (components, parts, 5, 5, 31)
    anchors: Array  # (components, parts, 2): x and y in fine cells, from the root's corner
    deformation_costs: Array  # (components, parts, 4): of dx², dx, dy² and dy
    biases: Array  # (components,)
    aspects: Array  # (components,): the box's width over its height
    logit_coefficients: Array  # (2,): slope and offset, on the score

    def __post_init__(self) -> None:
        """Validate the arrays: the compiled loops have no bounds checks."""
        counts = self.anchors.shape[:2]
        expected_shapes = [
            (*counts[:1], *ROOT_SIZE[::-1], FEATURE_COUNT),
            (*counts, PART_SIZE, PART_SIZE, FEATURE_COUNT),
            (*counts, 2),
        ]
        expected_shapes += [(*counts, 4), counts[:1], counts[:1], (2,)]
        arrays = (
            self.roots,
            self.parts,
            self.anchors,
            self.deformation_costs,
            self.biases,
            self.aspects,
        )
        if (
            [array.shape for array in (*arrays, self.logit_coefficients)] != expected_shapes
            or ((self.anchors < 0) | (self.anchors + PART_SIZE > 2 * np.array(ROOT_SIZE))).any()
            or (self.deformation_costs[..., ::2] <= 0).any()
        ):
            raise ValueError("the DPM's arrays have inconsistent shapes or ranges")

    @cached_property
    def with_mirrors(self) -> DeformablePartsModel:
        """The same components, then their mirror images."""
        return DeformablePartsModel(
            np.concatenate([self.roots, mirror_features(self.roots)]),
            np.concatenate([self.parts, mirror_features(self.parts)]),
            np.concatenate(
                [self.anchors, self.anchors * (-1, 1) + (2 * ROOT_SIZE[0] - PART_SIZE, 0)]
            ),
            np.concatenate([self.deformation_costs, self.deformation_costs * (1, -1, 1, 1)]),
            np.tile(self.biases, 2),
            np.tile(self.aspects, 2),
            self.logit_coefficients,
        )

    def score_positions(self, coarse: Array, fine: Array) -> tuple[Array, Array]:
        """Return the scores, (components, rows, columns), and the part responses.

        The responses are before deformation: (components, parts, rows, columns).
        """
        total = (
            compute_responses(coarse, self.roots) + self.biases.astype(np.float32)[:, None, None]
        )
        if self.parts.size == 0:
            return total, np.zeros((len(total), 0, 0, 0), np.float32)
        part_responses = compute_responses(
            fine, self.parts.reshape(-1, PART_SIZE, PART_SIZE, FEATURE_COUNT)
        )
        part_responses = part_responses.reshape(*self.parts.shape[:2], *part_responses.shape[1:])
        _add_parts(
            total,
            part_responses,
            self.anchors.astype(np.int64),
            self.deformation_costs.astype(float),
        )
        return total, part_responses


def mirror_features(cells: Array) -> Array:
    """Mirror features or filters of shape (..., rows, columns, 31) horizontally."""
    return cells[..., ::-1, :][..., MIRROR_PERMUTATION]


def compute_responses(cells: Array, filters: Array) -> Array:
    """Cross-correlate each filter with the features: (filters, rows, columns).

    One matrix product gives the responses of all filters' rows, which are then summed.
    """
    count, height, width, _ = filters.shape
    rows, columns, _ = cells.shape
    matrix = filters.reshape(count * height, width * FEATURE_COUNT).astype(np.float32)
    out = np.zeros((count, rows * columns), np.float32)
    runs = as_strided(cells, (rows * columns - width + 1, width * FEATURE_COUNT), cells.strides[1:])
    for start in range(0, len(runs), _STRIP_CELLS):
        products = matrix @ np.ascontiguousarray(runs[start : start + _STRIP_CELLS]).T
        _add_rows(out, products.reshape(count, height, -1), start, columns)
    return out.reshape(count, rows, columns)[:, : rows - height + 1, : columns - width + 1]


@njit(cache=True, nogil=True)
def _add_rows(out: Array, products: Array, start: int, columns: int) -> None:
    for filter_index in range(len(products)):
        for row in range(products.shape[1]):
            first = start - row * columns
            target, source = (
                out[filter_index, max(first, 0) :],
                products[filter_index, row, max(-first, 0) :],
            )
            for i in range(len(source)):
                target[i] += source[i]


@njit(cache=True, nogil=True, error_model="numpy", inline="always")
def compute_distance_transform(
    values: Array, quadratic: float, linear: float, first: int, out: Array, envelope: Array
) -> None:
    """Fill `out` with the maximum over q of values[q] - cost(q - p), for p = first, first + 2...

    This is the upper envelope of parabolas, in linear time (Felzenszwalb and Huttenlocher).
    `envelope` is scratch space, (3, len(values) + 1): each parabola's q, intercept and boundary.
    """
    top = 0
    envelope[0, 0], envelope[1, 0], envelope[2, 0] = 0, -values[0], -np.inf
    for q in range(1, len(values)):
        intercept = (quadratic * q + linear) * q - values[q]
        while intercept - envelope[1, top] <= envelope[2, top] * (q - envelope[0, top]):
            top -= 1
        envelope[2, top + 1] = (intercept - envelope[1, top]) / (q - envelope[0, top])
        top += 1
        envelope[0, top], envelope[1, top] = q, intercept
    envelope[2, top + 1] = np.inf
    top = 0
    for i in range(len(out)):
        p = first + 2 * i
        while envelope[2, top + 1] < 2 * quadratic * p:
            top += 1
        out[i] = (2 * quadratic * envelope[0, top] + linear - quadratic * p) * p - envelope[1, top]


@njit(cache=True, nogil=True, error_model="numpy")
def _add_parts(
    total: Array, part_responses: Array, anchors: Array, deformation_costs: Array
) -> None:
    _, rows, columns = total.shape
    envelope = np.empty((3, max(part_responses.shape[2:]) + 1))
    row_maxima, column_maxima = (
        np.empty((columns, part_responses.shape[2]), np.float32),
        np.empty(rows, np.float32),
    )
    for component in range(len(total)):
        for part in range(part_responses.shape[1]):
            (x, y), cost = anchors[component, part], deformation_costs[component, part]
            for row in range(part_responses.shape[2]):
                compute_distance_transform(
                    part_responses[component, part, row],
                    cost[0],
                    cost[1],
                    x,
                    row_maxima[:, row],
                    envelope,
                )
            for column in range(columns):
                compute_distance_transform(
                    row_maxima[column], cost[2], cost[3], y, column_maxima, envelope
                )
                for row in range(rows):
                    total[component, row, column] += column_maxima[row]
