"""A/B test scorecards for teams whose data may not leave its region."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ab_assets.bayes import fit
    from ab_assets.errors import InputError, NotReadyError
    from ab_assets.planning.plans import plan
    from ab_assets.report.scorecard import Scorecard
    from ab_assets.scorecard.findings import Tolerances
    from ab_assets.workspace import Workspace, build_definitions

__all__ = ["InputError", "NotReadyError", "Scorecard", "Tolerances", "Workspace", "build_definitions", "fit", "plan"]

_HOMES = {
    "InputError": "errors",
    "NotReadyError": "errors",
    "Scorecard": "report.scorecard",
    "Tolerances": "scorecard.findings",
    "Workspace": "workspace",
    "build_definitions": "workspace",
    "fit": "bayes",
    "plan": "planning.plans",
}


def __getattr__(name: str) -> Any:
    """Names load on first use, so that each command imports only what it needs."""
    if name == "definitions":
        return import_module("ab_assets.definitions")
    if name not in _HOMES:
        raise AttributeError(f"module 'ab_assets' has no attribute {name!r}")
    return getattr(import_module(f"ab_assets.{_HOMES[name]}"), name)
