"""Refusing to use an estimator before it is fitted."""

from sklearn.exceptions import NotFittedError

from headstart.errors import HeadstartError


class UnfittedError(HeadstartError, NotFittedError):  # type: ignore[misc]
    """An estimator was used before `fit`."""


def check_fitted(estimator: object, attribute: str) -> None:
    """Refuse an estimator that lacks an attribute which `fit` leaves."""
    if not hasattr(estimator, attribute):
        raise UnfittedError(f"This {type(estimator).__name__} is not fitted yet. Call `fit` first.")
