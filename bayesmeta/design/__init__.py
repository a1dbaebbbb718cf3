"""From a spec and a table to coded data, linear predictors and priors."""
