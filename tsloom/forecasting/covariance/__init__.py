"""Covariance networks on a stream."""
