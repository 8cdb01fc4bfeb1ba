"""Choosing and judging a model: cross-validation, evidence, bias and variance."""
