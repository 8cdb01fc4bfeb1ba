"""The sampled forms of a Gaussian linear model with unknown scales or groups.

NUTS mixes poorly on such a model as it is written: where the data say little, the coefficients'
width follows their scale into a funnel, and non-centring creates a funnel where the data say much.
Here each block of coefficients is standardized by its conditional mean and sd at the current
scales, which suits both cases. This changes the sampler's coordinates and not its target.

Nothing here uses the integration engine's formulas or sums. The exact posterior supplies only the
typical size and range of each scale.
"""
