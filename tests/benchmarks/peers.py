"""Other packages, each in a process of its own, with their answers kept on disk."""

import functools
import hashlib
import os
import subprocess
from pathlib import Path

import numpy as np


@functools.cache
def _process(interpreter, script):
    command, pipe = [interpreter, Path(__file__).with_name(script)], subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)


def ask(interpreter, script, line):
    """Send a line to a script of this folder, and read one back."""
    process = _process(interpreter, script)
    print(line, file=process.stdin, flush=True)
    if not (answer := process.stdout.readline().strip()):
        raise RuntimeError(f"{script} does not run in {interpreter}")
    return answer


def cached(folder, peer, data, family):
    digest = hashlib.sha256(data.to_numpy(np.float32).tobytes()).hexdigest()[:24]
    path = Path(folder, f"{family}-{digest}.npy")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(f".{os.getpid()}.npy")
        np.save(unfinished, peer(data, family).astype(np.float32))
        unfinished.replace(path)
    return np.load(path)
