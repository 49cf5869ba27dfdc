"""The transformer of Theorems 3.6 and E.5 of Wu et al.: weights set by formula, no training."""
