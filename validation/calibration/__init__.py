"""Simulation-based calibration of a sampler."""
