"""What priors put in a file comes back the same, and damaged arrays are refused."""

import attrs
import numpy as np
import pytest
from monoreg_pointprocess import PointProcess

from monoreg.errors import InputError
from monoreg.priors import ChangePoints, Increments, Ramps
from monoreg.protocols import Domain, Draws, FunctionPrior

CASES = [(Ramps, 1), (Ramps, 3), (Increments, 1), (ChangePoints, 1), (ChangePoints, 3)]
CASES += [(PointProcess, 2)]


def drawn(kind, n_axes, count=40, **settings):
    knots = (np.linspace(0, 1, 6),) * n_axes
    domain = Domain(tuple("xyz"[:n_axes]), (True,) * n_axes, (False,) * n_axes, knots, knots)
    prior, rng = kind(**settings).resolve(domain), np.random.default_rng(1)
    return prior, domain, Draws.of([prior.sample(domain, rng) for _ in range(count)])


@attrs.frozen
class Unversioned(Increments):
    """Stores its draws as a plugin does that says nothing about files."""

    stored_version = 1
    store, restore = FunctionPrior.store, FunctionPrior.restore


@pytest.mark.parametrize("prob_null", [0.5, 0.999999])
@pytest.mark.parametrize(("kind", "n_axes"), [*CASES, (Unversioned, 1)])
def test_draws_come_back(kind, n_axes, prob_null):
    prior, domain, draws = drawn(kind, n_axes, prob_null=prob_null)
    back = prior.restore(domain, prior.store(domain, draws), prior.stored_version)
    np.testing.assert_array_equal(back.values, draws.values)
    np.testing.assert_array_equal(back.offsets, draws.offsets)
    with pytest.raises(InputError, match="Upgrade"):
        prior.restore(domain, prior.store(domain, draws), prior.stored_version + 1)


@pytest.mark.parametrize(("kind", "n_axes"), [*CASES, (Unversioned, 1)])
def test_every_array_is_checked(kind, n_axes):
    prior, domain, draws = drawn(kind, n_axes)
    arrays = prior.store(domain, draws)
    for name, array in arrays.items():
        damaged = [array[None], np.full(array.shape, np.nan), array.astype(str)]
        if array.dtype.kind == "i":
            damaged += [array + 10**12, array + 0.5, -array - 1]
        if name != "offsets":
            damaged.append(array[: len(array) // 2])
        others = {key: value for key, value in arrays.items() if key != name}
        for files in [others, *(others | {name: bad} for bad in damaged)]:
            with pytest.raises(InputError, match="damaged"):
                prior.restore(domain, files, prior.stored_version)


@pytest.mark.parametrize(
    ("kind", "n_axes", "draw"),
    [
        (ChangePoints, 1, [1e9, 0.5, 0, 1]),
        (ChangePoints, 1, [2, 0.6, 0.5, 0, 1, 2]),
        (ChangePoints, 3, [1, 1]),
        (Increments, 1, [1, 1, 1, 0.5, 1, 6]),
        (Increments, 1, [1, 1, 1, 0.5]),
        (Ramps, 1, [1, 1, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0.5, 0.2, 9, 0, 0]),
        (Ramps, 1, [1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0.5, 0.2, 0, 0, 0]),
        (Ramps, 1, []),
        (PointProcess, 2, [0.5, 2, 1]),
    ],
)
def test_impossible_draws_of_version_1_are_refused(kind, n_axes, draw):
    prior, domain, _ = drawn(kind, n_axes, count=1)
    with pytest.raises(InputError, match="damaged"):
        prior.restore(domain, {"values": np.array(draw), "offsets": np.array([0, len(draw)])}, 1)


def test_version_1_of_ramps_keeps_its_meaning():
    prior, domain, _ = drawn(Ramps, 1, count=1)
    lead, ramp = [3, 0, 0, 0, 0, 0, 0, 0], [1, 0, 0, 0.6, 0.2, 1, np.log(3), 0]
    arrays = {"values": np.array([1, *lead, *ramp]), "offsets": np.array([0, 17])}
    program, out = prior.program(domain), np.empty(3)
    draw = prior.restore(domain, arrays, 1)[0]
    program.evaluate(draw, program.settings, domain.points([0.4, 0.6, 0.9]), out)
    np.testing.assert_allclose(out, [0, 0.75, 3], atol=1e-12)
