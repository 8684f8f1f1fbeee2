"""Seeds that depend on a task's labels alone, and never on who runs it or when."""

from __future__ import annotations

import hashlib
import json


def derive_seed(seed: int, purpose: str, scenario: str, replicate: int) -> int:
    """A 31-bit seed, which R and scikit-learn accept too. Distinct over a scenario's replicates."""
    digest = hashlib.sha256(json.dumps([int(seed), purpose, scenario]).encode()).digest()
    return (int.from_bytes(digest[:4]) + replicate) % 2**31
