"""Files with a valid checksum and wrong content, as a faulty program might write them."""

import copy
import json
import re

import attrs
import numpy as np
import pytest

import monoreg
from monoreg import InputError
from monoreg.priors import Increments, Ramps
from monoreg.registry import Registry
from monoreg.results import container, storage

from .saved_fits import FOLDER

DRAWS = re.compile(r"samples|function|coefficients|parameters|term\d+_values")


def parts(path):
    number, text, arrays = container.decode(path.read_bytes())
    return number, json.loads(text), arrays


@pytest.fixture
def load_parts(monkeypatch):
    """Loads as from a file with these parts, which is far quicker than writing each one."""

    def load(path, number, header, arrays):
        with monkeypatch.context() as patch:
            patch.setattr(container, "decode", lambda _: (number, json.dumps(header), dict(arrays)))
            return storage.load(path)

    return load


def spoilt(array):
    yield from (array[1:], array[..., None], array.ravel()[:0])
    for number in (10**9, -3, np.nan):
        changed = array.astype(float if np.isnan(number) else array.dtype)
        changed.flat[changed.size // 2] = number
        yield changed


def predicted(result):
    fit = monoreg.Fit(**attrs.asdict(result, recurse=False))
    return fit.predict(**{"horizon": 1} if fit.model.response.kind == "surv" else {})


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "name", ["format1/changepoints", "format2/changepoints", "format2/increments", "format2/mixed"]
)
def test_no_wrong_array_crashes_or_changes_a_prediction(load_parts, name):
    path = FOLDER / f"{name}.nc"
    expected, (number, header, arrays) = predicted(storage.load(path)), parts(path)
    refused = 0
    for key in (key for key, array in arrays.items() if array.size and key != "data"):
        for array in spoilt(arrays[key]):
            try:
                found = predicted(load_parts(path, number, header, arrays | {key: array}))
            except InputError:
                refused += 1
                continue
            # Another value in a draw can make it just another fit.
            if array.shape != arrays[key].shape or not DRAWS.match(key):
                np.testing.assert_allclose(found, expected, err_msg=key)
    assert refused > 2 * len(arrays)


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (("encoder", "monos", 0, "kind"), "wavelet", "kind 'wavelet'.*upgrade monoreg"),
        (("encoder", "monos", 0, "shape"), "new", "kind 'mono'.*upgrade monoreg"),
        (("encoder", "monos", 0, "axes"), [], "impossible axes"),
        (("encoder", "monos", 0, "axes", 0, "low"), "0", "low of a.* has the wrong type"),
        (("encoder", "monos", 0, "domain", "knots", 0, "name"), "none", "damaged"),
        (("encoder", "monos", 0, "written", "axes", 0, "expression", "text"), "open('a')", "open"),
        (("functions", 0, "version"), 99, "version 99"),
        (("functions",), [], "damaged"),
        (("parameters",), ["sigma"], "had the parameters"),
        (("unit",), 2.0, "do not give back the answers"),
    ],
)
def test_a_wrong_header_is_refused(load_parts, place, value, message):
    path = FOLDER / "format2/increments.nc"
    number, header, arrays = parts(path)
    record = header = copy.deepcopy(header)
    for key in place[:-1]:
        record = record[key]
    record[place[-1]] = value
    with pytest.raises(InputError, match=message):
        load_parts(path, number, header, arrays)


def test_a_plugin_that_reads_its_draws_in_another_way_is_caught_between_flat_ends(
    quick, tmp_path, monkeypatch
):
    @attrs.frozen
    class Swapping(Increments):
        pass

    class Plugin:
        MONOREG_PROTOCOL = 1

        @monoreg.hookimpl
        def monoreg_priors(self):
            return {"swapping": Swapping}

    found = Registry()
    found.discover()
    found.register(Plugin())
    monkeypatch.setattr("monoreg.registry._shared", found)
    fit = quick("ill ~ mono(dose)", prior="swapping", prior_only=True)
    [draws], domain = fit.samples.functions, fit.model.terms[0].domain
    flat = fit.problem.priors[0].is_flat(domain, draws, {0: (0, 1)})
    order = np.full(len(draws), flat.argmax())
    order[37] = flat.argmin()
    samples = attrs.evolve(fit.samples, functions=(draws.take(order),))
    attrs.evolve(fit, samples=samples).save(tmp_path / "fit.nc")

    def restore(self, domain, arrays, version):
        return Increments.restore(self, domain, arrays | {"rise": arrays["position"]}, version)

    monkeypatch.setattr(Swapping, "restore", restore)
    with pytest.raises(InputError, match="function 0 differs"):
        monoreg.load(tmp_path / "fit.nc")


def test_a_likelihood_that_reads_its_draws_in_another_way_is_caught(monkeypatch):
    monkeypatch.setattr("monoreg.likelihoods.Poisson.mean", lambda self, eta, parameters: 2**eta)
    with pytest.raises(InputError, match="means differs"):
        monoreg.load(FOLDER / "format2/increments.nc")


def test_format_1_is_confirmed_at_every_draw(monkeypatch):
    def restore(self, *given, restore=Ramps.restore):
        draws = restore(self, *given)
        return draws.take(np.r_[0, len(draws) - 2 : 0 : -1, len(draws) - 1])

    monkeypatch.setattr(Ramps, "restore", restore)
    with pytest.raises(InputError, match=r"mono\(dose\) differs"):
        monoreg.load(FOLDER / "format1/ramps-gaussian.nc")


def test_loading_learns_nothing_and_parses_no_formula(monkeypatch):
    def refuse(*arguments, **options):
        raise InputError("A later rule refuses this model.")

    for name in (
        "monoreg.model.build.parse_formula",
        "monoreg.model.build.response_of",
        "monoreg.model.build.fit_mono",
        "monoreg.terms.factors.Factor.fit",
        "monoreg.likelihoods.Poisson.resolve",
        "monoreg.priors.Increments.resolve",
    ):
        monkeypatch.setattr(name, refuse)
    for folder in ("format1", "format2"):
        assert len(monoreg.load(FOLDER / folder / "increments.nc").model.terms) == 3
