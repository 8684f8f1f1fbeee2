"""The constants that steer the sampler. None of them changes the posterior.

Costs are rough nanoseconds, reckoned from sizes alone. No clock is read, so a seed fixes a result.
"""

# Warm-up

START_TRIES = 50
"""Prior draws in which to find a flat start, or one that is not flat."""
CLIMB_DRAWS, MOST_CLIMBS = 6, 60
"""Per Newton step: the later half places the next parabolas. Separated data need dozens."""
WILD_MISFIT, WILD_SHARE = 30.0, 20.0
"""A Newton step may overshoot, and lose this much plus so many times the gain that it promised."""
LEAST_GAUSSIAN_CLIMBS, CLIMB_SPREAD_RATE = 5, 4.0
"""An SD starts anywhere, and walks to its place in steps of random size."""
PILOT_DRAWS, MOST_PILOTS = 192, 30
"""Over all chains: enough to tell an autocorrelation time of 3 from one of 6."""
KEPT_TIME = 3.3
"""The autocorrelation time at which thinning aims. Less would waste sweeps, and more memory."""
STATES, FEWEST_STATES, STATE_VALUES = 32, 8, 4_000_000
"""The states to which parabolas are fitted, and the numbers that they may hold."""

# The plan of a sweep

FIRST_LENGTH, LONGEST = 32, 4096
"""Moves in a stretch, before tuning and at the most."""
TEMPERED, TEMPERED_LENGTH = 0.2, 3
"""Short stretches on a flatter working likelihood reach tails that a Gaussian misses."""
RARELY, MOST_SHORT = 0.025, 0.15
"""Per sweep, for such stretches where corrections refuse nothing: if passes are dear, and cheap."""
FEWEST_NESTED = 5
"""With so many functions, those of `by=` gain more by sharing one pass than by carrying all
coefficients along."""
MOST_REDRAWS = 16.0
"""Per sweep, where each redraw of coefficients may change only a few."""

# The working likelihood

MERGING_VARIANCE, SURFACE_MERGING_VARIANCE = 0.015, 0.15
"""What merging sites may add to the variance of the exact correction. A surface needs far more
points for the same gain, so it settles for less."""
FEWEST_WORTH_MERGING, FEWEST_POINTS = 96, 24
UNSEEN_TREND = 2.0
"""The squared length, in posterior standard deviations, of trends that a pilot may have missed."""
JUMP_COST, JUMP_REACH, MOST_JUMPS = 0.1, 6.0, 8
"""A jump is sharp if a shift by one site costs this much log-likelihood. Sites stay apart as far
as it can go at the second cost."""
MOST_EXACT_LOADINGS, MOST_LOADINGS, LEAST_LOADING = 24, 12, 0.03
"""Each loading costs every move a pass over the points. With more coefficients than the first
number, only directions in which they absorb a noticeable share of the function are kept."""
FEWEST_SPARSE_COLUMNS = 12
"""From here on, one look-up per row beats a product per column."""
MOST_CROSSED = 48
"""Crossing two terms fills a square of the smaller one's size in the factor. Beyond this size
they are eliminated in turn, not together."""

# Costs

PYTHON_COST, PYTHON_ROW_COST = 30_000, 20
"""Of a likelihood in plain Python."""
COSTLY_DRAW = 1e6
"""Beyond this, pilots and batches are kept small."""
WORTH_A_THREAD, WORTH_REPORTING = 3e6, 100e6
"""Of a run: to share it among cores, and to free the main thread for progress and Ctrl-C."""

# Stopping

BUDGET, LOWEST_CAP, HIGHEST_CAP = 90e9, 5000, 400_000
"""The default cap on sweeps per chain is what this much work buys, within these bounds."""
FIRST_DRAWS, FIRST_COSTLY_DRAWS, MOST_DRAWS = 4000, 1000, 16_000
"""Over all chains. Past the last, a longer run thins more instead."""
MOST_KEPT_EFFECTS, MOST_KEPT_FUNCTIONS = 150_000_000, 1_500_000
"""Draws x effects, and draws x functions: each about 600 MB."""
HOPELESS_RHAT = 1.05
"""Above this, the draws in hand would spoil a longer run, and become its warm-up."""
NEAR, MARGIN = 5.0, 1.1
"""As multiples of the draws in hand: a shortfall that is worth making up, and what to add."""
