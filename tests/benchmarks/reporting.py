"""Lines of a benchmark's report."""

from monoreg import study


def heading(text):
    print(f"\n## {text}\n", flush=True)


def verdict(label, value, *, at_least=None, at_most=None, detail=""):
    """Prints a figure beside its target. A figure that is NaN misses it."""
    met = value >= at_least if at_most is None else value <= at_most
    target = f">= {at_least:.3g}" if at_most is None else f"<= {at_most:.3g}"
    figure = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    outcome = "met" if met else "MISSED"
    print(f"{label:<60} {figure:>7}  {target:<8} {outcome:<6}  {detail}".rstrip(), flush=True)


def print_failures(results):
    if len(failures := study.failures(results)):
        print(failures.groupby(["estimator", "scenario", "error"]).size().to_string(), end="\n\n")
