"""Runs the NUTS peers in their own interpreter, and keeps what they measured."""

import hashlib
import json
import subprocess
import tempfile
from pathlib import Path

FOLDER = Path(__file__).parent


def remembered(options, key, measure):
    """The result of `measure()`, from the cache if it is there."""
    scripts = b"".join(map(Path.read_bytes, sorted(FOLDER.glob("peer_nuts*.py"))))
    digest = hashlib.sha256(scripts + key.encode()).hexdigest()[:24]
    path = options.cache / "nuts" / f"{digest}.json"
    if not path.exists():
        if not options.peer_python:
            raise SystemExit("NUTS needs --peer-python or MONOREG_PEER_PYTHON. See --help.")
        result = measure()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(result))
    return json.loads(path.read_text())


def command(options, path, peer):
    return [options.peer_python, FOLDER / peer[0], path, *peer[1:]]


def ess_per_second(options, data, peer):
    table = data.to_csv(index=False)

    def measure():
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "data.csv")
            path.write_text(table)
            arguments = command(options, path, peer)
            output = subprocess.run(arguments, check=True, stdout=subprocess.PIPE).stdout
        return json.loads(output.splitlines()[-1])

    return remembered(options, f"{peer} {table}", measure)["ess_per_second"]
