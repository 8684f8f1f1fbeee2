"""Simulation studies: scenarios x methods x replicates in, one labelled Dataset out."""

from . import scenarios
from .design import Estimate, Scenario, Task
from .figures import plot, plot_bias
from .method import Method
from .running import load, run
from .specification import read
from .tables import failures, table, text

__all__ = [
    "Estimate",
    "Method",
    "Scenario",
    "Task",
    "failures",
    "load",
    "plot",
    "plot_bias",
    "read",
    "run",
    "scenarios",
    "table",
    "text",
]
