"""The experiments of the covariance networks."""
