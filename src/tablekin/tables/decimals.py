"""Floats as whole mantissas and powers of ten, without the errors that logarithms and divisions bring."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

FLOAT_DIGITS = 15  # every decimal of so many digits has a float of its own
LOWEST, HIGHEST = -345, 345

# Parsed, as `10.0**n` may be off in the last place.
_TENS = np.array([float(f"1e{power}") for power in range(LOWEST, HIGHEST)])
_FIVES = np.array([5**power / 1 if power >= 0 else 1 / 5**-power for power in range(LOWEST, HIGHEST)])


def leading_power(magnitudes: np.ndarray) -> np.ndarray:
    """The power of ten of each positive number's first digit."""
    return np.searchsorted(_TENS, magnitudes, side="right") - 1 + LOWEST


def mantissas(magnitudes: np.ndarray, powers: np.ndarray | int) -> np.ndarray:
    """The nearest whole multiples of the powers of ten. Scaling by two is exact, so this rounds only once."""
    return np.rint(np.ldexp(magnitudes, -powers) * _FIVES[-powers - LOWEST]).astype(np.int64)


def compose(mantissas: np.ndarray, powers: np.ndarray | int) -> np.ndarray:
    """The floats that a person would get by typing `<mantissa>e<power>`."""
    texts = [pa.array(each, pa.int64()).cast(pa.string()) for each in np.broadcast_arrays(mantissas, powers)]
    return np.minimum(pc.binary_join_element_wise(*texts, "e").cast(pa.float64()).to_numpy(), np.finfo(float).max)


def digit_range(magnitudes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The powers of ten of each positive number's first digit, and of its last one that is not zero."""
    first = leading_power(magnitudes)
    whole = mantissas(magnitudes, first - FLOAT_DIGITS + 1)
    zeros = sum(whole % 10**count == 0 for count in range(1, FLOAT_DIGITS))
    return first, first - FLOAT_DIGITS + 1 + zeros


def two_digits(number: int) -> int:
    """Rounded to two significant digits."""
    return round(number, 2 - len(str(abs(number))))
