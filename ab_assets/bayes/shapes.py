"""The sizes that are fixed when the programs are compiled."""

import numpy as np

CHAINS = 4
DRAWS = 1000  # in each chain
KNOTS = np.linspace(-5.25, 5.25, 22)
SURVEY_POINTS = 32
SVI_ROUND = 300  # steps
