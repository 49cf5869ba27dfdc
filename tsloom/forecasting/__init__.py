"""The Forecaster interface, its implementations, and users' tables."""
