"""Follow-up along clocks as a table of events and exposure: all of it, or a sample of moments."""

from __future__ import annotations

import math

import numpy as np
import pandas as pd
from attrs import evolve

from monoreg.model import Design, Model
from monoreg.protocols import Array, Indices, Response

from .followup import Spells, Timeline
from .times import follow_up, has_window, last_seen, middle_exit, spell_response, time_before

# A pass over this many rows of a table costs as much as one division of follow-up.
_TABLE_ROWS_PER_PERSON, _TABLE_ROWS_PER_CALL, _LARGEST_TABLE = 10, 30_000, 400_000
_SPELLS_AT_ONCE = 200_000
_MOMENTS_PER_EVENT, _FEWEST_MOMENTS, _MANY_MOMENTS = 20, 2000, 100_000
_EVEN_SHARE, _MOMENTS_PER_RUN, _NEWTON_STEPS = 0.1, 16, 8
_MOMENTS_PER_WINDOW = 3, 12
_GOLDEN = (math.sqrt(5) - 1) / 2


class Tables:
    """Events and exposure by kind of person, cell of each clock, and piece of the baseline."""

    def __init__(self, model: Model, timeline: Timeline) -> None:
        self._model, self._timeline = model, timeline
        response = model.response
        self._start, self._stop = follow_up(response)[0], last_seen(response)
        self._events = response.y * response.repeats
        self._exact = self._events * ~has_window(response)
        self._weight = np.exp(model.design.offset) * response.repeats
        cuts, _ = model.likelihood.baseline(np.ones(len(model.likelihood.parameter_names)))
        self._cuts = np.unique(cuts[np.isfinite(cuts)])
        columns = [*model.design.covariates]
        columns += [] if response.strata is None else [response.strata]
        for placement in model.design.placements:
            if placement.level == 0:
                columns += [placement.membership.levels, *placement.positions_in_any_level]
                columns += [] if placement.times is None else [placement.times]
        for slots in model.design.effects:
            columns += [*slots.place, *slots.multiplier]
        people = pd.DataFrame(dict(enumerate(columns)))
        self._kind = people.groupby(list(people)).ngroup().to_numpy()
        self._example = np.unique(self._kind, return_index=True)[1]

    def _tabulate(self, rows: Indices, spells: Spells, events: Array, time: Array) -> pd.DataFrame:
        rows = rows[spells.row]
        table = pd.DataFrame({"events": events, "exposure": time * self._weight[rows]})
        return table.groupby([self._kind[rows], *spells.cells]).sum()

    def complete(self) -> pd.DataFrame | None:
        """All of follow-up, or None if that table would be too large to pay, or if some event's
        window crosses an edge. Windows come last, each in a row of its own."""
        response = self._model.response
        rows = np.flatnonzero(has_window(response))
        opens, closes = last_seen(response)[rows], follow_up(response)[1][rows]
        spells = self._timeline.divide_by_lattice(rows, opens, closes, self._cuts)
        if len(spells.row) > len(rows) or (table := self._known_follow_up()) is None:
            return None
        windows = pd.DataFrame(
            {"events": self._events[rows], "exposure": 0.0, "opens": opens, "closes": closes},
            pd.MultiIndex.from_arrays([self._kind[rows], *spells.cells]),
        )
        return pd.concat([table, windows.assign(offset=self._model.design.offset[rows])])

    def _known_follow_up(self) -> pd.DataFrame | None:
        largest = _TABLE_ROWS_PER_CALL + _TABLE_ROWS_PER_PERSON * len(self._kind)
        largest = min(largest, _LARGEST_TABLE)
        everyone = np.arange(len(self._kind))
        entered, left = (
            self._timeline.divide_by_lattice(everyone, times, times, self._cuts).cells
            for times in (self._start, self._stop)
        )
        # A kind has at least as many rows as any one of its people passes edges of one lattice.
        if pd.Series((left - entered).max(axis=0)).groupby(self._kind).max().sum() > largest:
            return None
        # Like people come together, so that a batch's rows are mostly new and few.
        waiting, batch, size, parts = np.argsort(self._kind), 100, 0, []
        while len(waiting) and size <= largest:
            rows, waiting = waiting[:batch], waiting[batch:]
            spells = self._timeline.divide_by_lattice(
                rows, self._start[rows], self._stop[rows], self._cuts
            )
            events = spells.at_ends(self._exact[rows])
            parts.append(self._tabulate(rows, spells, events, spells.stop - spells.start))
            size += len(parts[-1])
            if size > largest or not len(waiting):
                merged = pd.concat(parts)
                parts = [merged.groupby(level=list(range(merged.index.nlevels))).sum()]
                size = len(parts[0])
            batch = min(4 * batch, 1 + _SPELLS_AT_ONCE * len(rows) // len(events))
        return parts[0] if size <= largest else None

    def _crude_rates(self) -> Array:
        """Each row's hazard, by a ridge Poisson regression on its values at t = 0."""
        design, events = self._model.design, self._events
        columns = [*design.covariates, *np.nan_to_num(self._timeline.running.origins, neginf=0.0)]
        for term, placement in zip(self._model.terms, design.placements, strict=True):
            if placement.level == 0:
                columns += [*np.vstack(term.domain.points(placement.positions_in_any_level))]
        varying = [(each - each.mean()) / each.std() for each in columns if np.ptp(each * 1.0)]
        predictors = np.array([np.ones(len(events)), *varying])
        duration = middle_exit(self._model.response) - self._start
        rates = self._weight * (events.sum() + 0.5) / (self._weight @ duration)
        coefficients, ridge = np.zeros(len(predictors)), np.eye(len(predictors))
        for _ in range(_NEWTON_STEPS):
            score = predictors @ (events - rates * duration) - coefficients
            step = np.linalg.solve(predictors * (rates * duration) @ predictors.T + ridge, score)
            step *= 2 / max((step @ predictors).max(), 2)
            coefficients += step
            rates *= np.exp(step @ predictors)
        return rates

    def _rake(self, rows: Indices, spells: Spells, time: Array, rates: Array) -> None:
        """Rescale the moments' `time`, so that each short run of a clock's cells expects as many
        events at these rates as it does in all of follow-up."""
        for clock, origins, cells in zip(
            self._timeline.clocks, self._timeline.running.origins, spells.cells, strict=False
        ):
            covered = np.isfinite(origins)
            entered, left = (
                time_before(clock.edges, (origins + times / clock.per)[covered], rates[covered])
                for times in (self._start, self._stop)
            )
            own = covered[rows] & (time > 0)
            ends = np.unique(np.sort(cells[own])[_MOMENTS_PER_RUN::_MOMENTS_PER_RUN])
            ends = ends[ends > cells[own].min(initial=len(clock.edges))]
            due = clock.per * np.diff((entered - left)[[0, *ends, -1]]).clip(min=0)
            run = ends.searchsorted(cells[own], side="right")
            time[own] *= due[run] / np.bincount(run, (time * rates[rows])[own])[run]

    def sampled(self) -> pd.DataFrame:
        """Every exact event, and moments of the known follow-up, most of them where events are to
        be expected. Last come moments of each window, marked with its row."""
        events, duration = self._exact, self._stop - self._start
        cases, count = np.flatnonzero(events), np.count_nonzero(self._events)
        wanted = min(_FEWEST_MOMENTS + _MOMENTS_PER_EVENT * count, _MANY_MOMENTS + 4 * count)
        fixed = [axis for _, term in self._timeline.terms for axis in term.rows.values]
        order = np.lexsort([self._kind, *self._timeline.running.origins, *fixed])
        rates = self._crude_rates()
        expected = (rates * duration)[order] + 1e-300
        due = wanted * ((1 - _EVEN_SHARE) * expected / expected.sum() + _EVEN_SHARE / len(order))
        passed = np.floor(np.cumsum(due) + 0.5).astype(np.int64)
        counts = np.diff(passed, prepend=0)
        place = np.repeat(np.arange(len(order)), counts)
        rows, within = order[place], passed[place] - np.arange(len(place)) - 1
        along = (within + (place + 0.5) * _GOLDEN % 1) / counts[place]
        moments = self._start[rows] + along * duration[rows]
        # Someone due less than one moment stands for others too.
        time = duration[rows] / np.where(due < 1, due, counts)[place]

        rows, moments = np.append(rows, cases), np.append(moments, self._stop[cases])
        spells = self._timeline.divide_by_lattice(rows, moments, moments, self._cuts)
        counts, time = (
            np.append(np.zeros(len(time)), events[cases]),
            np.append(time, np.zeros(len(cases))),
        )
        self._rake(rows, spells, time, rates)
        return pd.concat([self._tabulate(rows, spells, counts, time), self._window_moments()])

    def _window_moments(self) -> pd.DataFrame:
        response = self._model.response
        windows = np.flatnonzero(has_window(response))
        each = int(np.clip(_MANY_MOMENTS // max(len(windows), 1), *_MOMENTS_PER_WINDOW))
        rows = np.repeat(windows, each)
        time = (follow_up(response)[1] - self._stop)[rows] / each
        along = np.arange(len(rows)) % each + (rows + 0.5) * _GOLDEN % 1
        moments = self._stop[rows] + along * time
        spells = self._timeline.divide_by_lattice(rows, moments, moments, self._cuts)
        exposure = time * np.exp(self._model.design.offset[rows])
        return pd.DataFrame(
            {"events": 0.0, "exposure": exposure, "window": rows},
            pd.MultiIndex.from_arrays([self._kind[rows], *spells.cells]),
        )

    def _spans(self, table: pd.DataFrame) -> tuple[Array, Array]:
        """The end and the length of each row's piece of time."""
        ends = np.concatenate([[0.0], self._cuts, [follow_up(self._model.response)[1].max()]])
        piece = table.index.get_level_values(-1).to_numpy()
        return ends[piece + 1], np.where(table["exposure"] > 0, np.diff(ends)[piece], 0.0)

    def response(self, table: pd.DataFrame) -> Response:
        """A row spans its piece of time, and the design's offset sets its exposure."""
        stop, width = self._spans(table)
        events = table["events"].to_numpy(copy=True)
        rows = self._example[table.index.get_level_values(0)]
        response = spell_response(
            self._model.response.unweighted(), rows, events, stop - width, stop
        )
        if "opens" not in table or not (is_open := table["opens"].notna().to_numpy()).any():
            return response
        return evolve(
            response,
            y=np.where(is_open, 1.0, events),
            frequency=np.where(is_open, events, 1.0),
            entry=np.where(is_open, table["opens"], stop - width),
            earliest=np.where(is_open, table["opens"], stop),
            exit=np.where(is_open, table["closes"], stop),
        )

    def design(self, table: pd.DataFrame, *, then_people: bool = False) -> Design:
        """Without clocks. The model's own rows may follow, with their clocked terms at 0."""
        kind, *cells, _ = map(table.index.get_level_values, range(table.index.nlevels))
        people = np.arange(len(self._kind) * then_people)
        design, clock_cells = (
            self._model.design.take(np.r_[self._example[kind], people]),
            iter(cells),
        )
        placements = list(design.placements)
        for _, term in self._timeline.terms:
            placement = placements[term.index]
            positions, active = placement.positions.copy(), placement.active[: len(table)]
            for axis, clock in term.clocks.items():
                positions[axis, : len(table)] = active * clock.positions[next(clock_cells)]
            positions[:, len(table) :] = 0.0
            placements[term.index] = evolve(placement, positions=positions, origins={})
        exposure, width = table["exposure"].to_numpy(), self._spans(table)[1]
        offset = np.log(np.divide(exposure, width, out=np.ones(len(width)), where=exposure > 0))
        if "offset" in table:
            offset += table["offset"].fillna(0.0).to_numpy()
        offset = np.append(offset, design.offset[len(table) :])
        return evolve(design, placements=tuple(placements), offset=offset)
