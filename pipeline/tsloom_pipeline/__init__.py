"""The pipeline from Python, and its command line. `driver.py` tells one run."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tsloom_pipeline.api import Result, evaluate, plan, run
    from tsloom_pipeline.contracts import check

__all__ = ["Result", "check", "evaluate", "plan", "run"]


def __getattr__(name: str) -> Any:
    """On first use, so that `tsloom --help` answers at once."""
    if name not in __all__:
        raise AttributeError(f"module 'tsloom_pipeline' has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{'contracts' if name == 'check' else 'api'}"), name)
