"""Short names for the array types in annotations. Shapes are given in docstrings."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Ints = NDArray[np.integer]
Bytes = NDArray[np.uint8]
Mask = NDArray[np.bool_]
