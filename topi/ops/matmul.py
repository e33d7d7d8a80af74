"""Batches of matrix products."""

from numpy.typing import ArrayLike, DTypeLike
from typing_extensions import Unpack

from topi.ops.declared import Request, operator
from topi.ops.keywords import Options


@operator
def batch_matmul(
    a: ArrayLike,
    b: ArrayLike,
    *,
    transpose_a: bool = False,
    transpose_b: bool = True,
    out_dtype: DTypeLike | None = None,
    **options: Unpack[Options],
) -> Request:
    """(..., M, K) by (..., N, K) gives (..., M, N). Batch dimensions broadcast, and types are those of `dense`.

    As in TVM, b is transposed by default; `transpose_b=False` gives `a @ b`.

    >>> batch_matmul([[[1, 2]]], [[[3, 4], [5, 6]]]).tolist()
    [[[11, 17]]]
    """
    return Request(
        {"a": a, "b": b}, dict(options, transpose_a=transpose_a, transpose_b=transpose_b, out_dtype=out_dtype)
    )
