import math

import numpy as np
import pytest

from monoreg.compiled import draw_truncated


@pytest.mark.parametrize(
    "law",
    [
        (math.nan, 1.0, 0.0, 0.5),
        (math.nan, 0.0, -math.inf, math.inf),
        (0.0, 0.0, 0.0, math.inf),
        (1.0, math.inf, 0.0, 1.0),
    ],
)
def test_an_impossible_law_gives_nan_and_does_not_hang(law):
    assert math.isnan(draw_truncated(np.random.default_rng(0), *law))
