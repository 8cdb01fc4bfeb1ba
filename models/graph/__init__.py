"""Reads a `pm.Model` as a set of independent, conditionally Gaussian models.

The steps, a module each:

1. `translation` turns the PyTensor graph of the log density into an `expression` graph, which has
   five kinds of node and evaluates thousands of points at once.
2. `classification` finds the variables in which that density is quadratic: the latent ones.
3. `noncentering` standardizes each latent variable by its own prior.
4. `decomposition` splits the density into a quadratic form and terms in the hyperparameters.
5. `independence` and `parts` split both into parts that share no parameter.
6. `verification` compares the result with PyTensor's evaluation of the original graph.

No step knows a distribution by name, so a `CustomDist` or a `Potential` is read like any other.
"""
