"""Tests of whether a model fits its data."""
