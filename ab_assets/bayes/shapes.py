"""What is fixed when the programs are compiled: sizes, priors and the layout of their arguments."""

from typing import Generic, NamedTuple, TypeVar

import numpy as np

CHAINS = 4
DRAWS = 1000  # in each chain
KNOTS = np.linspace(-5.25, 5.25, 22)
SURVEY_POINTS = 32
SVI_ROUND = 300  # steps

PAIRED_SIZES = (16, 64, 256, 1024, 4096)  # a program for each; batches are padded to the next
LEVEL_SD = 10.0
EFFECT_SD_SCALE = 0.1

_Array = TypeVar("_Array")


class PairedTable(NamedTuple, Generic[_Array]):
    """The paired model's data and coordinates, by batch. The first three have a row for each arm."""

    successes: _Array
    trials: _Array
    contrasts: _Array  # an arm's logit is the batch's level plus this times its effect
    weights: _Array  # in the overall rate
    precision: _Array  # a batch's log likelihood is near pull·effect − precision·effect²/2
    pull: _Array
    level_origin: _Array  # given the effect, its level is near origin + slope·effect
    level_slope: _Array
    level_width: _Array
    level_lean: _Array
