"""Linear algebra for Gaussian linear models: matrices to statistics, statistics to a solution.

Nothing here knows a basis or a model. The inputs are a `FeatureMap`, which yields the design matrix
block by block, `SufficientStatistics` and a `GaussianPrior`.
"""
