"""Simulated cohorts in which the log hazard rises by `slope` over x and by 0.7 with z."""

import numpy as np
import pandas as pd


def onsets(rng, n, slope=1.0, strata=1):
    """Weibull times, whose shape and level differ between strata."""
    x, z, g = rng.random(n), rng.integers(0, 2, n), np.arange(n) % strata
    shape, level = np.full(n, 1.3), np.zeros(n)
    if strata > 1:
        shape, level = rng.uniform(0.6, 2.5, strata)[g], rng.normal(0, 0.7, strata)[g]
        x = 0.85 * x + 0.15 * (level > 0)
    amounts = rng.standard_exponential(n) / np.exp(level + slope * (x - 0.5) + 0.7 * z)
    return pd.DataFrame({"x": x, "z": z, "g": g, "onset": 4 * amounts ** (1 / shape)})


def followed(rng, n, slope=1.0, strata=1, rounding=None):
    people = onsets(rng, n, slope, strata)
    end = np.minimum(rng.uniform(0, 20, n), 7)
    time = np.minimum(people.onset, end)
    return people.assign(time=rounding(time) if rounding else time, event=people.onset <= end)


def current_status(rng, n, slope=1.0):
    people, seen = onsets(rng, n, slope), rng.uniform(0, 7, n)
    had = people.onset <= seen
    return people.assign(left=np.where(had, np.nan, seen), right=np.where(had, seen, np.nan))


def visited(rng, n, slope=1.0):
    """Up to four irregular visits after a delayed entry."""
    people = onsets(rng, n, slope).assign(entry=rng.uniform(0, 1.5, n))
    people = people[people.onset > people.entry]
    gaps = np.column_stack([people.entry, rng.uniform(0.5, 2.5, (len(people), 4))])
    visits = np.column_stack([gaps.cumsum(axis=1), np.full(len(people), np.inf)])
    passed = (visits < people.onset.to_numpy()[:, None]).sum(axis=1)
    rows = np.arange(len(people))
    return people.assign(left=visits[rows, passed - 1], right=visits[rows, passed])


def split(people, every=1.0):
    """A row for each period that a person begins."""
    rows = people.loc[people.index.repeat(np.ceil(people.time / every).astype(int))]
    start = every * rows.groupby(level=0).cumcount()
    stop = np.minimum(start + every, rows.time)
    rows = rows.assign(start=start, stop=stop, event=rows.event & (stop == rows.time))
    return rows.rename_axis("person").reset_index()


def waning(rng, n, slope=1.0):
    """The log hazard ratio of z is 0.7 at last, and larger by `slope` exp(-t / 2) before."""
    z, grid = rng.integers(0, 2, n), np.linspace(0, 7, 701)
    hazards = 0.15 * np.exp(np.outer([0, 1], 0.7 + slope * np.exp(-grid / 2)))
    cumulative, amounts = 0.01 * (hazards.cumsum(axis=1) - hazards), rng.standard_exponential(n)
    time = np.choose(z, [np.interp(amounts, each, grid) for each in cumulative])
    return pd.DataFrame({"z": z, "time": time, "event": time < 7})
