import numpy as np  # noqa: F401 (loads BLAS)
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from monoreg.threads import single_threaded_blas


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.mark.skipif(not blas_threads(), reason="this BLAS has no threads to limit")
def test_the_limit_lasts_until_the_last_of_overlapping_users_leaves():
    first, second = single_threaded_blas(), single_threaded_blas()
    with threadpool_limits(2, user_api="blas"):
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert blas_threads() == {1}
        assert blas_threads() == {2}
