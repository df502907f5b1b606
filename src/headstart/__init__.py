"""Transfer in reinforcement learning: a good policy for a new system from similar ones' logs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from headstart.envs.registry import register_environments
from headstart.errors import HeadstartError

if TYPE_CHECKING:
    from headstart.data.read import read
    from headstart.data.transitions import Transitions
    from headstart.evaluation.off_policy import evaluate
    from headstart.evaluation.verdict import judge
    from headstart.learners.fqi import FQI
    from headstart.models.fleet import FleetModel
    from headstart.policy.policy import Policy, load
    from headstart.report.unit import Report
    from headstart.transfer.multi_task_fqi import MultiTaskFQI
    from headstart.transfer.transfer_fqi import TransferFQI

# Imported on first use, so that `headstart --help` does not wait for Numba or scikit-learn.
_HOMES = {
    "FQI": "learners.fqi",
    "FleetModel": "models.fleet",
    "MultiTaskFQI": "transfer.multi_task_fqi",
    "Policy": "policy.policy",
    "Report": "report.unit",
    "TransferFQI": "transfer.transfer_fqi",
    "Transitions": "data.transitions",
    "evaluate": "evaluation.off_policy",
    "judge": "evaluation.verdict",
    "load": "policy.policy",
    "read": "data.read",
}

__all__ = [
    "FQI",
    "FleetModel",
    "HeadstartError",
    "MultiTaskFQI",
    "Policy",
    "Report",
    "TransferFQI",
    "Transitions",
    "evaluate",
    "judge",
    "load",
    "read",
]

register_environments()


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'headstart' has no attribute {name!r}")
    return getattr(import_module(f"headstart.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
