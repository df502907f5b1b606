"""The errors and warnings that Headstart raises."""

from collections.abc import Iterable
from difflib import get_close_matches


class HeadstartError(ValueError):
    """Something in the user's input cannot be used. The message says what, and the remedy."""


class ConvergenceWarning(UserWarning):
    """A learner stopped at its iteration limit while its values were still changing."""


class LogWarning(UserWarning):
    """A fit replaced a wild cell of its log."""


def suggest(name: str, known: Iterable[str]) -> str:
    """Return a sentence offering the known name nearest to a mistyped one, or listing them."""
    by_spelling = {choice.casefold(): choice for choice in known}
    if nearest := get_close_matches(name.casefold(), by_spelling, n=1):
        return f'Did you mean "{by_spelling[nearest[0]]}"?'
    quoted = [f'"{choice}"' for choice in by_spelling.values()]
    return f"Choose from {', '.join(quoted[:20])}{', ...' if len(quoted) > 20 else '.'}"
