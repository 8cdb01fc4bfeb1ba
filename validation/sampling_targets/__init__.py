"""The log densities and exact posteriors behind `targets` and `hard_targets`."""
