"""Refusing settings that are out of range."""

from numbers import Integral, Real
from typing import Any

from headstart.errors import HeadstartError


def check_shares(**settings: Any) -> None:
    """Refuse any setting that is not a number from 0 to 1."""
    for name, share in settings.items():
        if not isinstance(share, Real) or not 0 <= float(share) <= 1:
            raise HeadstartError(f"`{name}` is {share!r}, but must be from 0 to 1.")


def check_counts(least: int, **settings: Any) -> None:
    """Refuse any setting that is neither None nor a whole number from `least` up."""
    for name, count in settings.items():
        if count is not None and (not isinstance(count, Integral) or int(count) < least):
            raise HeadstartError(f"`{name}` is {count!r}, but must be a whole number from {least}.")
