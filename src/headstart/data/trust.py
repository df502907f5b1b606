"""What a user can vouch for, so that a fit takes it as it stands."""

from collections.abc import Iterable

from headstart.errors import HeadstartError, suggest

ALIGNMENT, STATES, REWARDS = "alignment", "states", "rewards"
EVERYTHING = frozenset({ALIGNMENT, STATES, REWARDS})


def as_trust(names: str | Iterable[str] | None) -> frozenset[str]:
    """Return the checks that a `trust` keyword waives."""
    trust = frozenset([names] if isinstance(names, str) else names or ())
    for name in map(str, trust - EVERYTHING):
        raise HeadstartError(f'`trust` has no "{name}". {suggest(name, sorted(EVERYTHING))}')
    return trust
