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


def to_digits(buckets: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each bucket's value as digits × 10^exponent. The digits are 0, or four with a sign."""
    decade, digits = np.divmod(np.maximum(np.abs(buckets), 1) - 1, _PER_DECADE)
    return (digits + 1000) * np.sign(buckets), np.where(buckets, decade + _LEAST_EXPONENT - 3, 0)


def from_digits(digits: NDArray[np.int64], exponents: NDArray[np.int64]) -> NDArray[np.int64]:
    """The reverse of `to_digits`. Raises `ValueError` for what that cannot give."""
    sizes, decades = np.abs(digits), exponents + 3 - _LEAST_EXPONENT
    valid = (sizes >= 1000) & (sizes <= 9999) & (decades >= 0) & (decades < len(_SCALES))
    if len(digits) != len(exponents) or not (valid | (digits == 0)).all():
        raise ValueError("each of a distribution's values needs four digits and an exponent")
    return np.asarray((decades * _PER_DECADE + sizes - 999) * np.sign(digits))


def to_values(buckets: NDArray[np.int64]) -> NDArray[np.float64]:
    digits, exponent = to_digits(buckets)
    # Dividing by an exact power of ten gives the float nearest to 12.34; multiplying by 0.01 may not.
    return np.asarray(digits * _POWERS[np.maximum(exponent, 0)] / _POWERS[np.maximum(-exponent, 0)], dtype=np.float64)
