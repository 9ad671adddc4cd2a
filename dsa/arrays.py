"""Names for the NumPy array types, and angle wrapping."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[Any]
Complexes = NDArray[Any]
Ints = NDArray[Any]
Flags = NDArray[Any]
Texts = NDArray[Any]


def wrapped_deg(degrees: Any) -> Any:
    """Into -180 to 180. Compiled code calls it through `numba.njit`."""
    return degrees - 360 * np.rint(degrees / 360)
