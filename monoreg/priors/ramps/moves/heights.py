from __future__ import annotations

from attrs import frozen

from monoreg.compiled import ACCEPTED, SKIPPED, Block, jit, random_index, small_dot
from monoreg.priors.moves import PriorMove
from monoreg.priors.ramps import Ramps
from monoreg.priors.ramps.working import (
    Basis,
    advance_along,
    basis_of,
    draw_on,
    line_through,
    shape_count,
)
from monoreg.protocols import Rng


@jit(inline=True)
def _conjugate_directions(basis: Basis, count: int, rng: Rng) -> None:
    """Gram-Schmidt under gram + ridge, on the shapes in a random order."""
    order, ridge = basis.spare, basis.tuning[0].ridge
    for line in range(count):
        other = random_index(rng, line + 1)
        order[line] = order[other]
        order[other] = line
    for line in range(count):
        slot, direction, image = int(order[line]), basis.directions[line], basis.images[line]
        for other in range(count):
            direction[other], image[other] = other == slot, basis.gram[slot, other]
        for earlier in range(line):
            former, its_image = basis.directions[earlier], basis.images[earlier]
            overlap = (its_image[slot] + ridge * former[slot]) * order[earlier]
            for other in range(count):
                direction[other] -= overlap * former[other]
                image[other] -= overlap * its_image[other]
        direction = direction[:count]
        # Its place in the order is spent, and now holds the inverse of its squared length.
        order[line] = 1.0 / (small_dot(direction, image) + ridge * small_dot(direction, direction))


@jit
def _step(block: Block, rng: Rng) -> float:
    basis, count = basis_of(block), shape_count(block)
    if count == 0:
        return SKIPPED
    _conjugate_directions(basis, count, rng)
    for slot in range(count):
        basis.rest[slot] = basis.shapes[slot, 0].weight
    backwards = rng.random() < 0.5
    for turn in range(count):
        index = count - 1 - turn if backwards else turn
        line = line_through(basis, count, index)
        if line.low < line.high:
            advance_along(basis, count, index, draw_on(line, rng))
    return ACCEPTED


@frozen
class RampsHeights(PriorMove):
    """Redraws all heights, by Gibbs steps along directions that the working likelihood makes
    nearly independent. Running them forwards or backwards at random keeps the move reversible."""

    prior = Ramps
    step = _step
