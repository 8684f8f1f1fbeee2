"""The prior law of one shape."""

from __future__ import annotations

import math
from typing import Any

from monoreg.compiled import jit, random_index
from monoreg.protocols import Array, Rng

from .layout import BENT, EITHER, LEDGE, N_FORMS, SIGMOID, STRAIGHT, Shape
from .scales import ARM_SHARES, BOTH, LEFT, RIGHT
from .settings import law_of, log_scale_of


@jit
def draw_curve(ramp: Any, law: Any, rng: Rng) -> None:
    pick = rng.random()
    if pick < law.bent_share + law.sigmoid_share:
        ramp.curve = BENT if pick < law.bent_share else SIGMOID
    else:
        ramp.curve = LEDGE if pick >= 1.0 - law.ledge_share else STRAIGHT
    ramp.bend = law.bend_sd * rng.standard_normal()


@jit
def draw_ramp(ramp: Any, law: Any, rng: Rng) -> None:
    ramp.centre = rng.random()
    ramp.reach = law.least_reach + (law.most_reach - law.least_reach) * rng.random()
    ramp.ranked = rng.random() < law.ranked_share
    draw_curve(ramp, law, rng)


@jit(inline=True)
def is_in_prior(ramp: Any, law: Any) -> bool:
    return bool(0.0 < ramp.centre < 1.0 and law.least_reach < ramp.reach < law.most_reach)


@jit(inline=True)
def is_step(ramp: Any) -> bool:
    return bool(ramp.reach < 0.0 and ramp.knee == 0.0)


@jit
def draw_form(lead: Any, law: Any, rng: Rng) -> None:
    lead.form, lead.warp = random_index(rng, N_FORMS), law.bend_sd * rng.standard_normal()
    lead.arm, lead.knee = BOTH, 0.0


@jit
def draw_knee(ramp: Any, scale: Any, rng: Rng) -> None:
    ramp.knee = 0.0
    if scale.share and rng.random() < scale.share:
        ramp.knee = scale.side * math.exp(scale.least + (scale.most - scale.least) * rng.random())


@jit
def draw_arm(lead: Any, law: Any, rng: Rng) -> None:
    pick = rng.random() - ARM_SHARES[BOTH]
    lead.arm = BOTH if pick < 0.0 else LEFT if pick < ARM_SHARES[LEFT] else RIGHT
    lead.warp = law.bend_sd * rng.standard_normal()


@jit(inline=True)
def draw_on_axes(shape: Shape, axes: int, settings: Array, rng: Rng) -> None:
    """All but the height, given the set of axes as a bit mask."""
    law = law_of(settings)
    for axis in range(len(shape) - 1):
        shape[axis + 1].weight = shape[axis + 1].knee = 0.0
        if axes >> axis & 1:
            draw_axis(shape, axis, settings, rng)
    if len(shape) > 2:
        draw_form(shape[0], law, rng)
        draw_ramp(shape[0], law, rng)
    elif law.turn_share:
        draw_arm(shape[0], law, rng)


@jit(inline=True)
def draw_axis(shape: Shape, axis: int, settings: Array, rng: Rng) -> None:
    ramp = shape[axis + 1]
    ramp.weight = rng.standard_exponential() + rng.standard_exponential()  # Gamma(2)
    draw_ramp(ramp, law_of(settings), rng)
    draw_knee(ramp, log_scale_of(settings, axis), rng)


@jit(inline=True)
def axes_of(shape: Shape) -> int:
    axes = 0
    for axis in range(len(shape) - 1):
        axes |= (shape[axis + 1].weight > 0.0) << axis
    return axes


@jit(inline=True)
def order_of(shape: Shape) -> int:
    """How many axes it uses."""
    order = 0
    for axis in range(1, len(shape)):
        order += shape[axis].weight > 0.0
    return order


@jit(inline=True)
def outermost_of(shape: Shape, axis: int) -> int:
    """The record whose ramp acts last on an axis that is in use: the lead's, or its own."""
    return 0 if order_of(shape) > 1 and shape[0].form > EITHER else axis + 1


@jit(inline=True)
def order_share(order: int, n_axes: int, joint_share: float) -> float:
    """The share of the rate alpha that goes to the sets of `order` axes together. Beyond two
    axes, it halves with each one more."""
    if order == 1:
        return 1.0 - joint_share if n_axes > 1 else 1.0
    return joint_share * (1 << (n_axes - order)) / ((1 << (n_axes - 1)) - 1)


@jit(inline=True)
def set_share(axes: int, n_axes: int, joint_share: float) -> float:
    """The share of the rate alpha that goes to one set of axes."""
    if n_axes == 1:
        return 1.0
    order, sets = 0, 1.0
    for axis in range(n_axes):
        if axes >> axis & 1:
            sets *= (n_axes - order) / (order + 1)
            order += 1
    return order_share(order, n_axes, joint_share) / sets


@jit(inline=True)
def draw_axes(n_axes: int, joint_share: float, rng: Rng) -> int:
    """A set of axes, with probability `set_share`."""
    if n_axes == 1:
        return 1
    wanted, pick = 1, rng.random()
    while wanted < n_axes and pick >= order_share(wanted, n_axes, joint_share):
        pick -= order_share(wanted, n_axes, joint_share)
        wanted += 1
    axes = 0
    for axis in range(n_axes):
        if rng.random() * (n_axes - axis) < wanted:
            axes |= 1 << axis
            wanted -= 1
    return axes
