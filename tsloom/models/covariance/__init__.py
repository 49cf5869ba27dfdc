"""Networks that filter a stream by its covariance, and their baselines."""
