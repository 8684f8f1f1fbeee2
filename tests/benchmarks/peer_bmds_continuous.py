"""The model that pybmds recommends, for many assays of measurements. Each line of input is a JSON
table with `dose`, `mean`, `sd` and `n`. One line of output has the BMDL and BMD for one SD.

As its manual advises, the variance is modelled only if the test of a constant one fails.
"""

import json
import os
import sys

import pybmds

answers = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)

for line in sys.stdin:
    table = json.loads(line)
    data = pybmds.ContinuousDataset(
        doses=table["dose"], ns=table["n"], means=table["mean"], stdevs=table["sd"]
    )
    laws = pybmds.ContinuousDistType
    law = laws.normal if data.anova().test2.TEST >= 0.05 else laws.normal_ncv
    session = pybmds.Session(dataset=data)
    session.add_default_models({"disttype": law})
    session.execute_and_recommend()
    model = session.recommended_model
    found = [model.results.bmdl, model.results.bmd] if model else [float("nan")] * 2
    print(json.dumps(found), file=answers, flush=True)
