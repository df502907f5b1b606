"""Libraries that only some features need."""

from importlib import import_module
from typing import Any

from headstart.errors import HeadstartError


def import_extra(module: str, extra: str) -> Any:
    """Import an optional library, or say which extra installs it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise HeadstartError(f"This needs {module}: pip install 'headstart[{extra}]'.") from error
