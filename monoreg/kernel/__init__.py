"""Warm-up, the schedule of moves, chains and recording. It knows no component."""
