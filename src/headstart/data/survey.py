"""A first look at a table whose columns have not been named: what is there, and a guess."""

import re
from typing import Any

import numpy as np
import polars as pl

from headstart.data.checkup import IDENTIFIER
from headstart.data.clocks import DATE
from headstart.data.labels import fold
from headstart.data.opening import open_table
from headstart.data.states import holds_numbers
from headstart.data.table import Wanted

_USUAL_NAMES = {
    "action": r"(.*_)?(action|decision|treatment|choice|control|command|set_?point)",
    "reward": r"(.*_)?(reward|saving|profit|revenue|gain|payoff|benefit)s?",
    "cost": r"(.*_)?(cost|loss|penalty)s?",
    "task": r"(task|unit|home|site|store|shop|ward|clinic|building|device|machine|group)(_?id)?",
    "episode": r"(ep|episode|run|trajectory|session|patient|game|trial|day)(_?id)?",
    "time": r"time|timestamp|date_?time|date|month|step|t",
    "terminal": r"terminals?|terminated|done|ended|closed|.*_over",
    "truncated": r"truncated|timeouts?",
    "weight": r"(sample|row)_weight",
    "probability": r"(action_)?(probability|propensity(_score)?|prob)",
}
_SET_POINT = re.compile(r"(.*_)?(set|sp|set_?points?|target|cmd)\d*(_.*)?")
_OUTCOME = re.compile(
    r"(.*_)?(next|outcomes?|results?|label|success|clicks?|clicked"
    r"|conversions?|converted|visit|visited|spend|spent|purchased?|churn(ed)?|sales|sold|income"
    r"|bill|run_?time|(heat|cool|aux)(_.*)?_sec)\d*(_.*)?"
)
_EARLIER = re.compile(
    r"(.*_)?(prev|previous|last|past|prior|lag|history|mean|avg|forecast)\d*(_.*)?"
)
_CONTEXT = re.compile(r"(.*_)?(feature|state|obs|observation|context)s?\d*(_.*)?")
_LESS_USUAL = {
    "action": r"a|arm|variant|order|dose|set_.*",
    "reward": r"r|pay|outcome|click|conversion",
    "time": r"day|week",
}
_RESPONSES = ("click", "conversion")
"""The usual rewards of trials and bandit logs."""
_DECIDED = ("action", "reward", "cost")
SAMPLE = 5_000


def survey(source: Any) -> dict[str, Any]:
    """Return a table's columns, and under "suggested" a guess at the keywords of `read`."""
    table = open_table(source, Wanted(others=True))
    columns: list[dict[str, Any]] = []
    for cells in table.frame:
        distinct = cells.drop_nulls().unique(maintain_order=True)
        numeric = holds_numbers([cells.head(1000)])
        columns.append(
            {
                "name": cells.name,
                "holds": "numbers" if numeric else "text",
                "distinct": len(distinct),
                "empty": cells.null_count(),
                "in_blocks": 1 < len(distinct) == cells.rle().len() <= len(cells) / 2,
                "examples": ", ".join(text[:20] for text in distinct.head(3).cast(pl.String)),
            }
        )
    guess = _guess(columns, table.frame)
    withheld = [] if "next_state" in guess else _known_too_late(guess, table.frame)
    guess["state"] = [name for name in guess["state"] if name not in withheld] or ["STATE"]
    return {"rows": len(table), "columns": columns, "suggested": guess, "withheld": withheld}


def _key(name: str) -> str:
    """Return a column's name as lower-case words joined by underscores."""
    return "_".join(re.findall(r"[^\W_]+", fold(re.sub("(?<=[a-z])(?=[A-Z])", " ", name))))


def _known_too_late(guess: dict[str, Any], frame: pl.DataFrame) -> list[str]:
    """Return the would-be state columns that are outcomes or set-points, by name or by cells."""
    top = frame.head(SAMPLE)
    decided = [top[name] for part in _DECIDED if (name := guess.get(part, "")) in top]

    def is_late(name: str) -> bool:
        usual = (_SET_POINT.pattern, _OUTCOME.pattern, *(_USUAL_NAMES[part] for part in _DECIDED))
        if _EARLIER.fullmatch(key := _key(name)) or key.startswith(("state", "obs")):
            return False
        by_name = any(re.fullmatch(pattern, key) for pattern in usual)
        return by_name or any(_restates(top[name], other) for other in decided)

    return [name for name in guess["state"] if name in top and is_late(name)]


def _restates(cells: pl.Series, other: pl.Series) -> bool:
    """Return whether a column is another under other labels or in other units."""
    pairs = pl.DataFrame({"one": cells, "other": other}).drop_nulls()
    one, other = pairs["one"], pairs["other"]
    if 1 < one.n_unique() == other.n_unique() == pairs.n_unique() <= len(pairs) / 10:
        return True
    numbers = pairs.cast(pl.String).cast(pl.Float64, strict=False).drop_nulls()
    # Any two steady trends are correlated, so it is their changes that must go together.
    changes = numbers.select(pl.all().diff()).drop_nulls()
    if len(numbers) < 10 or any(np.ptp(c) <= 1e-6 * np.abs(c).max() for c in changes.to_numpy().T):
        return False
    return bool(abs(changes.select(pl.corr("one", "other")).item()) > 0.999)


def _guess_action(free: dict[str, Any], chances: pl.Series | None) -> str | None:
    """Return the key of the column that is most like a choice among a few options."""
    options = [k for k, c in free.items() if c["distinct"] >= 2 and not _CONTEXT.fullmatch(k)]
    options = [key for key in options if not _OUTCOME.fullmatch(key)] or options
    if chances is not None and options:
        # Under any logging policy, the mean of 1 / probability is the number of actions.
        known = chances.cast(pl.Float64, strict=False).drop_nulls().to_numpy()
        if len(known := known[known > 0]):
            count = np.mean(1 / known)
            return min(options[::-1], key=lambda key: abs(np.log(free[key]["distinct"] / count)))
    few = [key for key in options if free[key]["distinct"] <= 10]
    return max(few[::-1], key=lambda key: free[key]["holds"] == "text", default=None)


def _guess(columns: list[dict[str, Any]], frame: pl.DataFrame) -> dict[str, Any]:
    free = {_key(column["name"]): column for column in columns}
    guess: dict[str, Any] = {}
    for part, usual in (*_USUAL_NAMES.items(), *_LESS_USUAL.items()):
        keys = [key for key in free if re.fullmatch(usual, key)]
        if part in ("task", "episode"):  # A label that never recurs groups nothing.
            keys = [key for key in keys if free[key]["distinct"] < len(frame)]
        key = next(iter(keys), None)
        rivals = ("reward", "cost") if part in ("reward", "cost") else (part,)
        if key is not None and not any(rival in guess for rival in rivals):
            guess[part] = free.pop(key)["name"]
    if _key(guess.get("time", "")) == "date" and "time" in free:
        guess["time"] = [guess["time"], free.pop("time")["name"]]
    dated = [key for key, column in free.items() if DATE.match(column["examples"].split(", ")[0])]
    if dated and "time" not in guess:
        guess["time"] = free.pop(dated[0])["name"]
    for part in ("task", "episode"):  # A unit's rows usually stand together.
        blocks = [key for key, column in free.items() if column["in_blocks"]]
        if blocks and part not in guess:
            guess[part] = free.pop(min(blocks, key=lambda key: free[key]["distinct"]))["name"]
    if "action" not in guess:
        key = _guess_action(free, frame[guess["probability"]] if "probability" in guess else None)
        guess["action"] = "ACTION" if key is None else free.pop(key)["name"]
    if "cost" not in guess:
        guess.setdefault("reward", "REWARD")
    moments = frame[np.hstack([guess.get(part, []) for part in ("task", "time")]).tolist()]
    shares_times = "time" in guess and moments.is_duplicated().any()
    is_trial = _key(guess.get("reward", "")) in _RESPONSES
    is_trial |= "probability" in guess and shares_times
    if is_trial and not guess.keys() & {"episode", "terminal"}:
        guess["one_step"] = True
    pairs = [
        (column["name"], free[after]["name"])
        for key, column in free.items()
        for after in (f"next_{key}", f"next{key}", f"{key}_next")
        if after in free
    ]
    if pairs:
        return {"state": [now for now, _ in pairs], "next_state": [n for _, n in pairs], **guess}
    state = [
        column["name"]
        for key, column in free.items()
        if column["distinct"] > 1
        and not IDENTIFIER.search(key)
        and (column["holds"] == "numbers" or column["distinct"] <= 50)
    ]
    marked = [name for name in state if fold(name).startswith(("state", "obs"))]
    return {"state": marked or state or ["STATE"], **guess}
