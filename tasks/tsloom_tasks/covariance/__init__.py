"""The evaluate stages of the covariance networks."""
