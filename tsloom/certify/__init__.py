"""Fitting a model to a series, and certifying the fit."""
