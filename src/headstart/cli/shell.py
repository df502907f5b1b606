"""What differs between a POSIX shell and Windows' two: quoting, and who expands `~`."""

import os
import re
import shlex
import sys
from collections.abc import Iterable

_BARE = re.compile(r"--?[\w-]+|[\w./\\][\w./\\:+-]*")
_LIVE_IN_QUOTES = re.compile(r'["%$`“”„]')


def command_line(words: Iterable[str]) -> str:
    """Return a command that gives these same words when it is pasted into the user's shell."""
    if sys.platform != "win32" or "MSYSTEM" in os.environ:  # Git Bash sets this.
        return shlex.join(words)
    return " ".join(map(_quoted_for_windows, words))


def with_home(words: Iterable[str]) -> list[str]:
    """Return the words with a leading `~/` spelled out, which Windows leaves to the program."""
    starts = ("~/", "~\\") if sys.platform == "win32" else ()
    return [os.path.expanduser(w) if w.startswith(starts) else w for w in words]  # noqa: PTH111


def _quoted_for_windows(word: str) -> str:
    if _BARE.fullmatch(word):
        return word
    # The Command Prompt sets PROMPT, and PowerShell does not.
    if _LIVE_IN_QUOTES.search(word) and "PROMPT" not in os.environ:
        return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", word) + "'"
    # Backslashes double before a quote. %NAME% expands even in quotes, so % stands outside.
    doubled = re.sub(r'\\+(?=["%]|$)', r"\g<0>\g<0>", word)
    return '"' + doubled.replace('"', '""').replace("%", '"^%"') + '"'
