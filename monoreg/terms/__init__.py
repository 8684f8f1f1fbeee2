"""Covariates, random effects and smooths: what each learns from the rows, and its design."""
