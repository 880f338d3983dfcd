"""Type aliases shared by the library and the app."""

import numpy as np
from numpy.typing import NDArray

type FloatArray = NDArray[np.float64]
