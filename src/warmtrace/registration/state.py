"""What has been learned about a recording's rig and clock offset."""

from dataclasses import dataclass, field

from warmtrace.core.rig import Rig
from warmtrace.registration.image_pair import CameraImage, ImagePair
from warmtrace.registration.spatial.estimator import UNROTATED_SEARCHES, RigFit, estimate_rig

# Positions at which to sample a recording, as fractions of its length, in order.
SAMPLE_FRACTIONS = (0.5, 0.95, 0.25, 0.7, 0.1, 0.4, 0.8)


@dataclass
class RegistrationState:
    fit: RigFit | None = None  # the best so far, reliable or not
    fitted_pair: ImagePair | None = None
    offset_s: float = 0.0
    is_offset_measured: bool = False
    is_camera_moving: bool = False
    is_swapped: bool = False
    pairs: list[ImagePair] = field(default_factory=list)  # of different scenes, at `offset_s`
    # Every image sampled, with or without texture, for diagnostics.
    thermal_samples: list[CameraImage] = field(default_factory=list)
    visible_samples: list[CameraImage] = field(default_factory=list)

    @property
    def rig(self) -> Rig | None:
        return self.fit.rig if self.fit and self.fit.is_reliable else None

    def record_sample(self, pair: ImagePair) -> None:
        self.thermal_samples.append(pair.thermal)
        self.visible_samples.append(pair.visible)

    def record_fit(self, fit: RigFit | None, pair: ImagePair) -> None:
        if self.fit is None or (fit and fit.rank > self.fit.rank):
            self.fit, self.fitted_pair = fit, pair

    def fit_jointly(self, guesses: list[Rig]) -> None:
        """Fit all `pairs` at once: weak true matches add up, and chance matches do not."""
        if len(self.pairs) < 2:
            return
        pairs = [pair for pair in self.pairs if pair.sizes == self.pairs[-1].sizes]
        guesses = [self.fit.rig, *guesses] if self.fit else guesses
        self.record_fit(estimate_rig(pairs, guesses, UNROTATED_SEARCHES), pairs[0])
