"""The comparison of a PyMC model's log density with an exact posterior."""
