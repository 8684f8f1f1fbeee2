"""Runs peer_nuts.py in its own interpreter, and keeps what it measured."""

import hashlib
import json
import subprocess
import tempfile
from pathlib import Path

SCRIPT = Path(__file__).with_name("peer_nuts.py")


def remembered(options, key, measure):
    """The result of `measure()`, from the cache if it is there."""
    digest = hashlib.sha256(SCRIPT.read_bytes() + key.encode()).hexdigest()[:24]
    path = options.cache / "nuts" / f"{digest}.json"
    if not path.exists():
        if not options.peer_python:
            raise SystemExit("NUTS needs --peer-python or MONOREG_PEER_PYTHON. See --help.")
        result = measure()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(result))
    return json.loads(path.read_text())


def command(options, path, family, axes, covariates):
    columns = [",".join(names) for names in (axes, covariates) if names]
    return [options.peer_python, SCRIPT, path, family, *columns]


def ess_per_second(options, data, family, axes, covariates):
    table = data.to_csv(index=False)

    def measure():
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "data.csv")
            path.write_text(table)
            arguments = command(options, path, family, axes, covariates)
            output = subprocess.run(arguments, check=True, stdout=subprocess.PIPE).stdout
        return json.loads(output.splitlines()[-1])

    return remembered(options, f"{family} {axes} {covariates} {table}", measure)["ess_per_second"]
