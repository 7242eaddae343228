"""The one use of NumPy, which is imported only when an array is asked for."""

import math
from collections.abc import Sequence
from typing import Any

import numpy
from numpy.typing import DTypeLike, NDArray


def array_over(block: Any, dtype: DTypeLike, shape: int | Sequence[int]) -> NDArray[Any]:
    lengths = tuple(shape) if isinstance(shape, Sequence) else (shape,)
    count = -1 if -1 in lengths else math.prod(lengths)
    if (needed := count * numpy.dtype(dtype).itemsize) > len(block):
        raise ValueError(f"an array of shape {lengths} takes {needed} bytes, and this memory has {len(block)}")
    return numpy.frombuffer(block, dtype, count).reshape(lengths)
