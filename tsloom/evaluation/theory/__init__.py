"""The paper's theory, measured: the constructed transformer, and Theorem 4.4's bound."""

from tsloom.evaluation.theory.presentations import PRESENTATIONS

__all__ = ["PRESENTATIONS"]
