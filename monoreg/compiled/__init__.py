"""Tools for compiled components: the decorator, the block that moves update, and fast numerics."""

from .block import (
    ACCEPTED,
    REJECTED,
    SKIPPED,
    Block,
    accept,
    random_index,
    record,
    reflect,
    working_log_likelihood,
)
from .decorator import is_compiled, jit
from .elementary import fast_exp, fast_log, softplus
from .truncated import draw_truncated, log_truncated_mass
from .vectors import copy_into, dot, small_dot, total
from .views import as_matrix, as_records

__all__ = [
    "ACCEPTED",
    "REJECTED",
    "SKIPPED",
    "Block",
    "accept",
    "as_matrix",
    "as_records",
    "copy_into",
    "dot",
    "draw_truncated",
    "fast_exp",
    "fast_log",
    "is_compiled",
    "jit",
    "log_truncated_mass",
    "random_index",
    "record",
    "reflect",
    "small_dot",
    "softplus",
    "total",
    "working_log_likelihood",
]
