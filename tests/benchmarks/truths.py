"""The true functions of the accuracy benchmark."""

from collections.abc import Callable

import numpy as np
from attrs import evolve, frozen
from scipy.special import expit, ndtri

from monoreg.protocols.prior import CURVATURES
from monoreg.study import scenarios

BIOASSAY = np.array([0.0, 10, 33, 100, 333, 1000])


@frozen
class Truth:
    name: str
    kind: str
    shape: Callable
    axes: int = 1
    family: str = "bernoulli"
    in_prior: bool = False
    """Whether it is one of the `ramps` prior's shapes, or a sum of two."""
    held_out: bool = False
    """Kept out of all tuning."""
    doses: Callable | None = None
    """Turns a uniform predictor into the dose that both the truth and the methods see."""
    stated: str | None = None
    """The shape that the formula states, and that the peers are told."""

    @property
    def formula(self):
        return f"y ~ mono({f'{self.stated}(x)' if self.stated else ', '.join(self.columns)})"

    @property
    def label(self):
        return f"{self.name}/{self.family}"

    @property
    def columns(self):
        return ["x"] if self.axes == 1 else [f"x{axis + 1}" for axis in range(self.axes)]

    def data(self, seed):
        if self.axes > 1:
            return scenarios.surface(self.shape, self.family, 2000, seed, axes=self.axes)
        doses = self.doses or (lambda u: u)
        data = scenarios.curve(lambda u: self.shape(doses(u)), self.family, 1000, seed)
        return data.assign(x=doses(data["x"].to_numpy()))


def curves(name, kind, shape=None, **marks):
    shape = shape or scenarios.CURVES[name]
    return [Truth(name, kind, shape, 1, family, **marks) for family in ("poisson", "bernoulli")]


def surfaces(name, kind, shape=None, **marks):
    of_rows = (lambda x: shape(*x.T)) if shape else scenarios.SURFACES[name]
    return [Truth(name, kind, of_rows, 2, **marks)]


def stairs(*cuts):
    return lambda x: sum(height * (x > cut) for cut, height in cuts)


def log_normal(u):
    return np.exp(ndtri(u))


def exponential(u):
    return -np.log1p(-u)


def bioassay(u):
    return BIOASSAY[(u * len(BIOASSAY)).astype(int)]


TUNING = [
    *curves("linear", "smooth", in_prior=True),
    *curves("flat", "flat", in_prior=True),
    *curves("threshold", "smooth", in_prior=True),
    *curves("step", "jump", in_prior=True),
    *curves("sigmoid", "smooth", in_prior=True),
    *curves("saturating", "smooth", lambda x: 1.5 * x / (x + 0.2) - 0.5),
    *curves("quadratic", "smooth", lambda x: 1.5 * x**2 - 0.5),
    *curves("wavy", "smooth", lambda x: 1.5 * (x + np.sin(4 * np.pi * x) / (4 * np.pi)) - 0.5),
    *curves("gentle", "smooth", lambda x: 0.4 * np.sin(np.pi * x / 2)),
    *curves("three_stairs", "jump", stairs((0.2, 0.5), (0.55, 0.5), (0.8, 0.5))),
    *curves("lognormal_log", "smooth", lambda x: 0.8 * np.log1p(x) - 0.5, doses=log_normal),
    *curves("lognormal_line", "smooth", lambda x: 0.1 * x, doses=log_normal, in_prior=True),
    *surfaces("additive", "smooth", in_prior=True),
    *surfaces("one_axis", "smooth"),
    *surfaces("root_plus_square", "smooth", lambda a, b: np.sqrt(a) + b**2),
    *surfaces("flat_surface", "flat", lambda a, b: np.ones_like(a), in_prior=True),
    *surfaces("minimum", "interaction", in_prior=True),
    *surfaces("either", "interaction", in_prior=True),
    *surfaces("diagonal", "interaction", in_prior=True),
    *surfaces("round_edge", "interaction", lambda a, b: 2 * expit(15 * (np.hypot(a, b) - 0.8))),
    *curves("root", "smooth", lambda x: 1.3 * np.sqrt(x) - 0.5),
    *curves("exponential", "smooth", lambda x: 1.5 * np.expm1(3 * x) / np.expm1(3)),
    *curves("flat_middle", "smooth", lambda x: 0.8 * (2 * x - 1) ** 3),
    *curves("gompertz", "smooth", lambda x: 2 * np.exp(-5 * np.exp(-6 * x)) - 1),
    *curves("bioassay_hill", "smooth", lambda x: 1.5 * x / (x + 80) - 0.5, doses=bioassay),
    *curves("skewed_flat", "flat", np.zeros_like, doses=exponential, in_prior=True),
    *curves("uneven_stairs", "jump", stairs((0.15, 0.3), (0.7, 1.0)), in_prior=True),
    *curves("jump_on_curve", "jump", lambda x: 0.7 * x**2 + 0.9 * (x > 0.3) - 0.5),
    *surfaces(
        "sigmoid_plus_log",
        "smooth",
        lambda a, b: expit(10 * (a - 0.4)) + np.log1p(9 * b) / np.log(10),
    ),
    *surfaces("product", "interaction", lambda a, b: 2.5 * a * b, in_prior=True),
    *surfaces("hyperbolic_edge", "interaction", lambda a, b: 0.3 + 1.5 * (a * b > 0.2)),
    *surfaces("harmonic", "interaction", lambda a, b: 2.5 * 2 * a * b / (a + b + 0.05)),
]

_HELD_OUT = [
    *curves("logarithm", "smooth", lambda x: 0.5 * np.log1p(12 * x) - 0.6),
    *curves("softplus", "smooth", lambda x: 0.25 * np.logaddexp(0, 10 * (x - 0.45)) - 0.3),
    *curves("two_waves", "smooth", lambda x: expit(14 * (x - 0.25)) + 0.7 * expit(9 * (x - 0.8))),
    *curves("skewed_plateau", "smooth", lambda x: 0.5 - 1.2 * np.exp(-x), doses=exponential),
    *curves("bioassay_flat", "flat", lambda x: np.full_like(x, 0.4), doses=bioassay, in_prior=True),
    *curves("late_step", "jump", stairs((0.83, 1.2)), in_prior=True),
    *curves("skewed_step", "jump", stairs((1.5, 0.8)), doses=log_normal, in_prior=True),
    *surfaces("cubic_plus_plateau", "smooth", lambda a, b: 1.2 * a**3 + np.tanh(3 * b)),
    *surfaces("corner", "interaction", lambda a, b: 1.6 * (a > 0.35) * (b > 0.55), in_prior=True),
    *surfaces("synergy", "interaction", lambda a, b: 0.4 * a + 2.2 * np.sqrt(a) * b**2),
    *surfaces("curved_front", "interaction", lambda a, b: 1.8 * expit(25 * (b + a**2 - 0.9))),
]
HELD_OUT = [evolve(truth, held_out=True) for truth in _HELD_OUT]

TRUTHS = TUNING + HELD_OUT


def stated(name, shape, function, **marks):
    kind = "curved" if shape in CURVATURES else "turning"
    return curves(f"{shape}_{name}", kind, function, stated=shape, **marks)


SHAPED = [
    *stated("line", "convex", scenarios.CURVES["linear"]),
    *stated("hinge", "convex", scenarios.CURVES["threshold"]),
    *stated("square", "convex", lambda x: 1.5 * x**2 - 0.5),
    *stated("root", "concave", lambda x: 1.3 * np.sqrt(x) - 0.5),
    *stated("plateau", "concave", lambda x: 1.2 * np.tanh(3 * x) - 0.5),
    *stated("exponential", "convex", lambda x: 1.5 * np.expm1(3 * x) / np.expm1(3), held_out=True),
    *stated("log", "concave", lambda x: 0.8 * np.log1p(x) - 0.5, doses=log_normal, held_out=True),
    *stated("parabola", "valley", lambda x: 4 * (x - 0.4) ** 2 - 0.5),
    *stated("j", "valley", lambda x: 1.2 * np.exp(-8 * x) + 1.4 * x - 0.8),
    *stated("bump", "peak", lambda x: 1.3 * np.exp(-(((x - 0.55) / 0.2) ** 2)) - 0.5),
    *stated("downturn", "peak", lambda x: 2 * x / (x + 0.15) - 1.2 * x**3 - 1),
    *stated("rising_only", "valley", lambda x: 1.2 * x - 0.5),
    *stated("basin", "valley", lambda x: 12 * (x - 0.5) ** 4 + 0.4 * x - 0.4, held_out=True),
    *stated("wave", "peak", lambda x: np.sin(3.6 * x) - 0.3, held_out=True),
    *stated(
        "skewed", "valley", lambda x: 0.2 * np.log(x + 0.1) ** 2, doses=log_normal, held_out=True
    ),
]
