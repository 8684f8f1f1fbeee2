"""Bayesian monotonic regression."""
