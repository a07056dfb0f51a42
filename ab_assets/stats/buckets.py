"""Values rounded to four significant digits, as integers that sort like the values."""

import numpy as np
from numpy.typing import NDArray

_LEAST_EXPONENT = -300
_PER_DECADE = 9000
_POWERS = np.array([float(f"1e{exponent}") for exponent in range(309)])
_SCALES = np.array([float(f"1e{3 - exponent}") for exponent in range(_LEAST_EXPONENT, 309)])


def to_buckets(values: NDArray[np.float64]) -> NDArray[np.int32]:
    """Finite values only. Zero is bucket 0."""
    size = np.maximum(np.abs(values), 10.0**_LEAST_EXPONENT)
    decade = (np.log10(size) - _LEAST_EXPONENT).astype(np.int32)
    size *= _SCALES[decade]
    # Halves go up, with a little slack: a total of 123.45 must round alike in whatever order it was added up.
    size += 0.5 + 1e-8
    buckets = size.astype(np.int32)
    buckets += decade * _PER_DECADE - 999
    buckets *= np.sign(values).astype(np.int32)
    return buckets


def to_values(buckets: NDArray[np.int64]) -> NDArray[np.float64]:
    decade, digits = np.divmod(np.maximum(np.abs(buckets), 1) - 1, _PER_DECADE)
    exponent = decade + _LEAST_EXPONENT - 3
    # Dividing by an exact power of ten gives the float nearest to 12.34; multiplying by 0.01 may not.
    sizes = (digits + 1000) * _POWERS[np.maximum(exponent, 0)] / _POWERS[np.maximum(-exponent, 0)]
    return np.asarray(sizes * np.sign(buckets), dtype=np.float64)
