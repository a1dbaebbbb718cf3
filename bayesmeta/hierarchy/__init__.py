"""Linear predictors, latent traits and their covariance, for every family."""
