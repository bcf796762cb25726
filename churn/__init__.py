"""From a monthly customer extract to whom to contact, and what that should earn."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from churn.api.classifier import ChurnClassifier
    from churn.api.scoring import Result, score
    from churn.api.workspace import Workspace
    from churn.errors import ChurnError

__all__ = ["ChurnClassifier", "ChurnError", "Result", "Workspace", "score"]

_MODULES = {
    "ChurnClassifier": "churn.api.classifier",
    "ChurnError": "churn.errors",
    "Result": "churn.api.scoring",
    "Workspace": "churn.api.workspace",
    "score": "churn.api.scoring",
}


def __getattr__(name: str) -> object:
    """Imports on first use, so that the command starts without the model's libraries."""
    if name not in _MODULES:
        raise AttributeError(f"module 'churn' has no attribute '{name}'")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
