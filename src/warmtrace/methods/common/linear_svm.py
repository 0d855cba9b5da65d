"""A trained linear classifier with Platt scaling."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

from warmtrace.core.errors import InputError
from warmtrace.core.types import Array
from warmtrace.methods.common.model_files import read_model, write_model


@dataclass(frozen=True, eq=False)
class LinearSvm:
    FIELDS_BY_KEY: ClassVar[Mapping[str, str]] = {
        "weights": "weights",
        "bias": "bias",
        "slope": "logit_slope",
        "offset": "logit_offset",
    }

    weights: Array  # (feature_count,) float32
    bias: float = 0.0
    logit_slope: float = 2.0  # logit = logit_slope * margin + logit_offset
    logit_offset: float = 0.0

    def compute_margins(self, features: Array) -> Array:
        return features @ self.weights + self.bias

    def compute_logits(self, margins: Array) -> Array:
        return self.logit_slope * np.asarray(margins, float) + self.logit_offset

    def compute_scores(self, margins: Array) -> Array:
        """Return probabilities."""
        return sigmoid(self.compute_logits(margins))

    def score_to_margin(self, score: float) -> float:
        return float((np.log(score / (1 - score)) - self.logit_offset) / self.logit_slope)

    def save(self, path: Path) -> None:
        write_model(self, path)

    @classmethod
    def load(cls, path: Path, feature_count: int) -> Self:
        stored = read_model(cls, path)
        scalars = [np.asarray(x) for x in (stored.bias, stored.logit_slope, stored.logit_offset)]
        if stored.weights.shape != (feature_count,) or any(x.size != 1 for x in scalars):
            raise InputError(
                f"{path}: expected {feature_count} weights and a scalar bias, slope and offset, "
                f"got weights of shape {stored.weights.shape}"
            )
        return cls(stored.weights.astype(np.float32), *(float(x.item()) for x in scalars))


def sigmoid(logits: Array) -> Array:
    """The logistic function, in a form that cannot overflow."""
    return 0.5 + 0.5 * np.tanh(logits / 2)
