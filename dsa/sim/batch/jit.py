"""How Numba compiles the scalar code between the vector kernels."""

import hashlib
from pathlib import Path
from typing import Any

from numba import njit

# Called only from compiled code, and allocating nothing. Counting references to the many arrays that these functions
# pass around would cost a small grid more than its equations do.
_OPTIONS: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
inner = njit(error_model="numpy", fastmath={"contract"}, **_OPTIONS)
summing = njit(error_model="numpy", fastmath={"contract", "reassoc"}, **_OPTIONS)  # so that a sum runs on vectors


def source_digest() -> str:
    """Numba's cache notices changes to one file only. A cached function that closes over this notices them all."""
    package = Path(__file__).parents[2]
    files = [*sorted(package.glob("sim/**/*.py")), package / "grids/islands.py"]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
