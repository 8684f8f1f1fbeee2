"""Each design of the page "Find the formula for your study", on simulated data."""

import numpy as np
import pandas as pd

import monoreg

rng = np.random.default_rng(1)
people = pd.DataFrame({"dose": rng.integers(0, 5, 800), "age": rng.uniform(40, 70, 800)})
onset = rng.exponential(30 / np.exp(0.4 * people.dose + 0.03 * (people.age - 55)))
people = people.assign(time=onset.clip(max=5), ill=onset < 5, clinic=rng.integers(0, 40, 800))
people = people.assign(id=people.index, treated=rng.integers(0, 2, 800))


def show(formula, data, **options):
    fit = monoreg.fit(formula, data, seed=1, **options)
    print(monoreg.summarize(fit.contrast("dose", at=4)))
    return fit


# A cohort: its risks, its rates and its hazards
show("ill ~ mono(dose) + age", people)
show("ill ~ mono(dose) + age + offset(log(time))", people, likelihood="poisson")
show("Surv(time, ill) ~ mono(dose) + age", people)
show("Surv(time, ill) ~ mono(dose) + age + strata(treated)", people)
show("Surv(time, ill) ~ mono(dose) + mono(dec(clock()), times=treated)", people)
show("ill ~ mono(dose) + age + (1 | clinic)", people)

# Start-stop rows, here cut at two years
early = people.assign(start=0.0, stop=people.time.clip(upper=2), ill=onset < 2)
late = people.assign(start=2.0, stop=people.time)[onset > 2]
show("Surv(start, stop, ill) ~ mono(dose) + age", pd.concat([early, late]), id="id")

# Competing causes
causes = people.assign(cause=people.ill * rng.integers(1, 3, 800))
first, second = (show(f"Surv(time, cause == {n}) ~ mono(dose)", causes) for n in (1, 2))
print(monoreg.summarize(first.risk_curve({"dose": [0, 4]}, [2, 4], competing=second)))

# Yearly visits
visits = people.assign(well=np.floor(people.time), found=np.ceil(people.time).where(people.ill))
show("Interval(well, found) ~ mono(dose) + age", visits)

# Each case with two controls, unmatched and then matched on the rank of age
cases, controls = people[people.ill].head(150), people[~people.ill].head(300)
sets = pd.concat(
    each.sort_values("age").assign(set=np.arange(len(each)) * 150 // len(each))
    for each in (cases, controls)
)
show("ill ~ mono(dose) + age", sets)
matched = show("ill ~ mono(dose) + strata(set)", sets)
print(monoreg.summarize(matched.attributable("dose")))

# Case-crossover: each day against the same weekdays of its month
days = pd.date_range("2020-01-01", "2021-12-31")
series = pd.DataFrame({"month": days.strftime("%Y-%m"), "weekday": days.weekday})
series["dose"] = rng.integers(0, 5, len(days))
series["events"] = rng.poisson(np.exp(0.1 * series.dose + np.cos(days.dayofyear.to_numpy() / 58)))
show("events ~ mono(dose) + strata(month, weekday)", series, likelihood="poisson")

# A table of counts
counts = people.groupby(["dose", "treated", "ill"]).size().reset_index(name="n")
show("ill ~ mono(dose) + treated", counts, frequency="n")

# All cases and a quarter of the others: as a survey, and as a case-cohort study
sample = people.assign(w=np.where(people.ill, 1, 4))[people.ill | (rng.random(800) < 0.25)]
show("ill ~ mono(dose) + age", sample, sampling_weights="w", cluster="clinic")
show("Surv(time, ill) ~ mono(dose) + age", sample, sampling_weights="w")

# Imputed tables. These only stand in for those of an imputation model
gaps = people.age.mask(people.id < 80)
tables = [people.assign(age=gaps.fillna(pd.Series(rng.uniform(40, 70, 800)))) for _ in range(5)]
show("ill ~ mono(dose) + age", tables)
