"""What building a model checks of a likelihood that it does not know."""

import numpy as np
import pytest
from attrs import evolve, frozen
from scipy import stats

import monoreg
from monoreg.protocols import Effect, Likelihood, LinkScale


@frozen
class KnownErrors(Likelihood):
    effect = Effect("difference", "mean", is_ratio=False)
    further_columns = ("w",)

    def link_scale(self, response, offset):
        return LinkScale(np.mean(response.y - offset), response.y.std())

    def log_density(self, response, eta, parameters):
        return stats.norm.logpdf(response.y, eta, response.columns["w"])

    def simulate(self, response, eta, parameters, rng):
        return evolve(response, y=rng.normal(eta, response.columns["w"]))

    def mean(self, eta, parameters):
        return eta


def prepare(data, **options):
    return monoreg.prepare("y ~ mono(x)", data, likelihood=KnownErrors(), **options).model


def test_further_columns_come_along_with_imputed_tables_and_given_weights(table):
    np.testing.assert_array_equal(prepare([table] * 2).response.columns["w"], [*table.w] * 2)
    counted = prepare(table, frequency=table.k.to_numpy())
    np.testing.assert_array_equal(counted.response.columns["w"], table.w)


def test_faults_are_named_before_sampling(table):
    with pytest.raises(monoreg.InputError, match=r"KnownErrors likelihood reads 'w'.*no column"):
        prepare(table.drop(columns="w"))
    with pytest.raises(monoreg.InputError, match=r"undefined or infinite density.* in row 7\."):
        prepare(table.assign(w=table.w.mask(table.index == 7, 0)))
    with pytest.raises(monoreg.InputError, match=r"link_scale\(\) of the KnownErrors.*unit 0"):
        prepare(table.assign(y=1))
