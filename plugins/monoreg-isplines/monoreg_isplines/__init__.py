"""I-splines (Ramsay 1988, "Monotone Regression Splines in Action") as a prior."""

import numpy as np
from attrs import field, frozen

import monoreg
from monoreg.priors.basis import BasisPrior
from monoreg.protocols import Array
from monoreg.settings import count

MONOREG_PROTOCOL = 1


@frozen
class ISplines(BasisPrior):
    """Rising piecewise polynomials of this `degree`, on so many `pieces` of equal width."""

    pieces: int = field(default=6, validator=count)
    degree: int = field(default=3, validator=count)

    def basis(self, x: Array) -> Array:
        from scipy.interpolate import BSpline

        knots = np.pad(np.linspace(0, 1, self.pieces + 1), self.degree, mode="edge")
        splines = BSpline.design_matrix(x, knots, self.degree).toarray()
        return 1 - splines.cumsum(axis=1)[:, :-1]


@monoreg.hookimpl
def monoreg_priors() -> dict[str, type]:
    return {"isplines": ISplines}
