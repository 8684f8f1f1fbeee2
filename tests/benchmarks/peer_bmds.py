"""The Bayesian model average of pybmds, for many bioassays. Each line of input is a JSON table with
`dose`, `n` and `y`. One line of output has the 5%, 50% and 95% limits of the dose for 10% extra
risk."""

import json
import os
import sys

import pybmds

# The library's own messages go to standard output, which is turned aside.
answers = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)

for line in sys.stdin:
    table = json.loads(line)
    data = pybmds.DichotomousDataset(doses=table["dose"], ns=table["n"], incidences=table["y"])
    session = pybmds.Session(dataset=data)
    session.add_default_bayesian_models()
    session.execute()
    found = session.model_average.results
    print(json.dumps([found.bmdl, found.bmd, found.bmdu]), file=answers, flush=True)
