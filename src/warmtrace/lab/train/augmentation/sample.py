"""A labelled image in memory."""

from dataclasses import dataclass

import numpy as np

from warmtrace.core.types import Boxes, ImageArray

NO_BOXES = np.zeros((0, 4))


@dataclass(frozen=True)
class Sample:
    image: ImageArray  # gray or BGR
    people: Boxes
    ignored: Boxes  # regions where a detection is neither right nor wrong
