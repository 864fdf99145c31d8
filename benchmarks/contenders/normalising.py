"""Normalising as `image * GAIN - OFFSET`, for peers that have no op for it.

The constants are whole HWC pictures, since broadcasting over three channels doesn't vectorise.
"""

import numpy as np

from benchmarks.job import CROP, MEAN, STD

GAIN = np.tile(1 / (255 * np.array(STD, np.float32)), (CROP, CROP, 1))
OFFSET = np.tile(np.divide(MEAN, STD, dtype=np.float32), (CROP, CROP, 1))
