"""Regressions whose scales have priors, or that have `Groups`.

Given the hyperparameters θ (scales and correlations), such a model is a conjugate regression.
`statistics` reduces the rows once, `parameterization` states the model for `analytic.integration`,
and the posterior is the resulting mixture of Gaussians.
"""
