import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import attrs
import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import monoreg
from monoreg import InputError, PluginError
from monoreg.model.problem import Problem
from monoreg.priors import Increments, LogGamma
from monoreg.results import container, records
from monoreg.results.result import Result

from .conftest import BANDS


@pytest.fixture(scope="module")
def small(quick):
    return quick("ill ~ mono(dose) + age", prior="increments")


@pytest.fixture
def path(small, tmp_path):
    small.save(tmp_path / "fit.nc")
    return tmp_path / "fit.nc"


def reloaded(fit, folder):
    fit.save(folder / "again.nc")
    return monoreg.load(folder / "again.nc")


def rewrite(path, change=lambda header: None, **attributes):
    """What another version, or another installation, would have written."""
    with netCDF4.Dataset(path, "a") as root:
        header = json.loads(root.monoreg)
        change(header)
        root.setncatts({"monoreg": json.dumps(header), **attributes})
    path.write_bytes(container.sealed(path.read_bytes()))


def test_a_loaded_fit_is_the_saved_one(quick, table, tmp_path):
    data = table.assign(band=pd.Categorical(table["band"], ["none", *BANDS], ordered=True))
    data.loc[["p1", "p2"], "age"] = np.nan
    fit = quick(
        "Surv(time, died) ~ mono(log(dose), by=sex) + mono(band) + center(age)",
        data,
        prior={"dose": Increments(prob_null=0.3, guess=lambda dose: 0.1 * dose)},
        intercept=LogGamma(1, 2),
        seed=2**100,
    )
    loaded = reloaded(fit, tmp_path)
    pd.testing.assert_frame_equal(loaded.model.data, fit.model.data)
    assert (loaded.model.dropped, loaded.seed) == (2, 2**100)
    assert loaded.model.likelihood == fit.model.likelihood
    settings = [[records.settings_of(p) for p in each.problem.priors] for each in (loaded, fit)]
    assert settings[0] == settings[1]
    assert loaded.problem.intercept == LogGamma(1, 2)
    assert (loaded.moves, loaded.statistics) == (fit.moves, fit.statistics)
    xr.testing.assert_identical(loaded.posterior, fit.posterior)
    xr.testing.assert_identical(loaded.predict(horizon=2), fit.predict(horizon=2))
    assert str(reloaded(loaded, tmp_path)) == str(fit)


def test_the_format_covers_every_field():
    assert set(attrs.fields_dict(Result)) == {"problem", "samples", "statistics", "seed", "moves"}
    saved = {"model", "priors", "intercept", "unit", "coefficient_sd", "prior_only"}
    assert set(attrs.fields_dict(Problem)) == saved


def test_awkward_labels_and_a_model_with_no_term(awkward, quick, tmp_path):
    for fit in (awkward, quick("ill ~ age", prior_only=True)):
        assert str(reloaded(fit, tmp_path)) == str(fit)


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(5, 805, 2),
        pd.Index([7] * 400, name="dose"),
        pd.date_range("2020", periods=400, tz="Europe/Helsinki"),
        pd.MultiIndex.from_product([["a", "b"], range(200)], names=["site", None]),
        pd.CategoricalIndex(["a", "b"] * 200),
        pd.period_range("2020", periods=400, freq="M"),
    ],
    ids=lambda index: type(index).__name__,
)
def test_the_index_is_kept(quick, table, tmp_path, index):
    loaded = reloaded(quick("ill ~ dose", table.set_axis(index), draws=8), tmp_path)
    assert loaded.model.data.index.equals(index)
    assert loaded.model.data.index.names == index.names


def test_an_index_of_mixed_types_becomes_text(quick, table, tmp_path):
    fit = quick("ill ~ dose", table.set_axis(["a", *range(399)]), draws=8)
    assert list(reloaded(fit, tmp_path).model.data.index[:2]) == ["a", "0"]


def test_only_the_used_data_are_in_the_file(quick, table, tmp_path):
    data = table.set_axis(pd.CategoricalIndex(table.index))
    data.attrs["note"] = "private"
    data.loc["p1", "dose"] = np.nan
    saved = reloaded(quick("ill ~ dose", data, draws=8), tmp_path).model.data
    assert set(saved.columns) == {"ill", "dose"}
    assert not saved.attrs
    assert "p1" not in saved.index.categories


def test_other_programs_can_read_the_posterior(awkward, quick, tmp_path):
    for fit in (awkward, quick("ill ~ mono(dose, age, band, years)", draws=8)):
        fit.save(tmp_path / "fit.nc")
        tree = xr.load_datatree(tmp_path / "fit.nc", engine="netcdf4")
        xr.testing.assert_equal(tree["posterior"].to_dataset(), fit.posterior)


@pytest.mark.parametrize(
    "value",
    [None, True, "a", 2**70, -np.inf, (1, (2.5, "x")), [1, (2,)], {"float": [], 3: None}],
)
def test_settings_keep_their_types(value):
    Holder = attrs.make_class("Holder", ["value"])
    text = json.dumps(records.settings_of(Holder(value)), allow_nan=False)
    assert repr(records.built(Holder, json.loads(text)).value) == repr(value)


def test_an_array_setting_keeps_its_shape_and_type():
    Holder, array = attrs.make_class("Holder", ["value"]), np.array([[1, np.nan]], np.float32)
    text = json.dumps(records.settings_of(Holder(array)), allow_nan=False)
    np.testing.assert_array_equal(records.built(Holder, json.loads(text)).value, array, strict=True)
    with pytest.raises(InputError, match=r"Holder\(value=\) holds a function"):
        records.settings_of(Holder(lambda x: x))


def test_damage_anywhere_is_found(path):
    whole = path.read_bytes()
    for start in range(16, len(whole), len(whole) // 150):
        flipped = bytearray(whole)
        flipped[start] ^= 1
        for damaged in (flipped, whole[: max(start, 20_000)]):
            path.write_bytes(damaged)
            with pytest.raises(InputError, match=r"fit\.nc\. It is damaged"):
                monoreg.load(path)


def test_foreign_files_are_named_as_such_and_never_replaced(small, tmp_path):
    (tmp_path / "data.csv").write_text("dose,y\n1,2\n")
    small.tree.to_netcdf(tmp_path / "tree.nc")
    for foreign in sorted(tmp_path.iterdir()):
        before = foreign.read_bytes()
        for action in (monoreg.load, small.save):
            with pytest.raises(InputError, match="not a monoreg fit"):
                action(foreign)
        assert foreign.read_bytes() == before


def test_bad_paths(small, tmp_path):
    with pytest.raises(InputError, match="no such file"):
        monoreg.load(tmp_path / "none.nc")
    with pytest.raises(InputError, match="does not exist"):
        small.save(tmp_path / "none" / "fit.nc")
    with pytest.raises(InputError, match="not an ordinary file"):
        small.save(tmp_path)


def test_a_newer_format(path):
    rewrite(path, lambda header: header.clear(), monoreg_format=container.FORMAT + 1)
    with pytest.raises(InputError, match="newer monoreg"):
        monoreg.load(path)


def test_a_missing_plugin(path):
    rewrite(path, lambda header: header["priors"][0].update(name="gone", distribution="my-prior"))
    with pytest.raises(PluginError, match=r"prior 'gone' \(plugin: my-prior\)"):
        monoreg.load(path)


def test_a_missing_move_costs_no_answer(small, path):
    rewrite(path, lambda header: header["moves"][0].update(name="gone"))
    loaded = monoreg.load(path)
    assert loaded.moves[0][1] == repr(small.moves[0][1])
    assert str(loaded) == str(small)


def test_what_load_would_reject_is_refused_at_save(small, path):
    @attrs.frozen
    class Unlisted(Increments):
        pass

    before = path.read_bytes()
    unlisted = Unlisted(**attrs.asdict(small.problem.priors[0], recurse=False))
    edited = attrs.evolve(small.model, data=small.model.data.assign(age=lambda t: t["age"] + 1))
    for change, words in (
        ({"priors": (unlisted,)}, "not registered"),
        ({"model": edited}, "fitted rows"),
    ):
        with pytest.raises(InputError, match=f"cannot be saved.*{words}"):
            attrs.evolve(small, problem=attrs.evolve(small.problem, **change)).save(path)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("failure", "seen"), [(KeyboardInterrupt, KeyboardInterrupt), (OSError, InputError)]
)
def test_a_failed_save_leaves_the_earlier_file_and_nothing_else(
    counts, path, monkeypatch, failure, seen
):
    def fail(draft):
        raise failure

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(seen):
        counts.save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX links and permissions")
def test_saving_again_keeps_links_permissions_and_open_readers(counts, small, path):
    link = path.with_name("link é.nc")
    link.symlink_to(path)
    path.chmod(0o600)
    with netCDF4.Dataset(path) as reader:
        counts.save(link)
        assert reader["fit/samples.coefficients"].shape == small.samples.coefficients.shape
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert monoreg.load(path).model.formula == counts.model.formula


def test_threads_can_save_and_load_one_path(small, tmp_path):
    with ThreadPoolExecutor(4) as pool:
        seeds = list(pool.map(lambda _: reloaded(small, tmp_path).seed, range(12)))
    assert seeds == [small.seed] * 12


def test_a_new_process_reads_an_index_of_one_of_pandas_own_types(quick, table, tmp_path):
    months = pd.period_range("2020", periods=400, freq="M")
    quick("ill ~ dose", table.set_axis(months), draws=8).save(tmp_path / "fit.nc")
    code = "import monoreg; print(monoreg.load('fit.nc').model.data.index[0])"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert printed.strip() == "2020-01"


READING_MEANWHILE = """
import threading, monoreg, xarray as xr
fit, done = monoreg.load("fit.nc"), threading.Event()
xr.load_datatree("fit.nc")  # two threads cannot both be the first to import dask
def read():
    while not done.is_set():
        xr.load_datatree("fit.nc", engine="netcdf4")
threading.Thread(target=read).start()
for _ in range(15):
    fit.save("再び.nc")
    monoreg.load("再び.nc")
done.set()
"""


def test_saving_while_xarray_reads_in_another_thread(path):
    subprocess.run([sys.executable, "-c", READING_MEANWHILE], cwd=path.parent, check=True)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_a_new_file_gets_the_permissions_of_any_other(path):
    (other := path.with_name("other")).touch()
    assert path.stat().st_mode == other.stat().st_mode
