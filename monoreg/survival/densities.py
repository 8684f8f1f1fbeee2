"""A hazard of any shape, as read from a likelihood's density."""

from __future__ import annotations

from weakref import WeakKeyDictionary

import numpy as np

from monoreg.model import Model
from monoreg.protocols import Array

from .pieces import Pieces
from .times import follow_up, spell_response

_known: WeakKeyDictionary[Model, bool] = WeakKeyDictionary()


def density_to(model: Model, event: float, time: Array, eta: Array, own: Array) -> Array:
    """The log density of follow-up from 0 to `time`, which ends in an event or not."""
    _, exits = follow_up(model.response)
    time = np.maximum(time, 1e-12 * exits.max())  # a hazard such as Weibull's has no value at 0
    rows, events = np.zeros(len(time), np.int64), np.full(len(time), event, float)
    followed = spell_response(model.response, rows, events, np.zeros(len(time)), time)
    return model.likelihood.log_density(followed, eta, own)


def integrated(model: Model, start: Array, stop: Array, eta: Array, own: Array) -> Array:
    """The cumulative hazard over (start, stop]."""
    return density_to(model, 0, start, eta, own) - density_to(model, 0, stop, eta, own)


def is_piecewise(model: Model) -> bool:
    """Whether the hazard is exp(eta) times the steps of `baseline`, which has fast closed forms."""
    if model not in _known:
        own = model.likelihood.sample_parameters(np.random.default_rng(0))
        times = follow_up(model.response)[1].max() * np.array([0.013, 0.21, 0.47, 0.93])
        eta = np.array([-2.0, 0.5, -1.0, 1.0]) - np.log(times)
        cuts, logs = model.likelihood.baseline(own)
        pieces, strata = Pieces(cuts), model.response.take(np.zeros(4, np.int64)).strata
        expected = np.exp(eta) * pieces.integral(np.exp(logs), np.zeros(4), times, strata)
        steps = eta + logs[pieces.holding(times, strata)] - expected
        with np.errstate(all="ignore"):
            _known[model] = np.allclose(density_to(model, 1, times, eta, own), steps)
    return _known[model]
