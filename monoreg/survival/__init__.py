"""Everything about time: follow-up, clocks, and the likelihood along them."""
