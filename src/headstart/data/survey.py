"""A first look at a table whose columns have not been named: what is there, and a guess."""

import re
from typing import Any

import polars as pl

from headstart.data.checkup import IDENTIFIER
from headstart.data.labels import fold
from headstart.data.opening import open_table
from headstart.data.states import find_column
from headstart.data.table import Wanted

_USUAL_NAMES = {
    "action": r"(.*_)?(action|decision|treatment|choice|control|command|setpoint)",
    "reward": r"(.*_)?(reward|saving|profit|revenue|gain|payoff)s?",
    "cost": r"(.*_)?(cost|loss|penalty)s?",
    "task": r"(task|unit|home|site|store|clinic|building|device|machine|group)(_?id)?",
    "episode": r"(episode|run|trajectory|session|patient|game|trial|day)(_?id)?",
    "time": r"time|timestamp|date_?time|date|month|step|t",
    "terminal": r"terminals?|terminated|done|.*_over",
    "truncated": r"truncated|timeouts?",
    "weight": r"(sample|row)_weight",
    "probability": r"(action_)?(probability|propensity|prob)",
}
_DATE = re.compile(r"\d{1,4}([-./])\d{1,2}\1\d{1,4}|(1\d{9}|1\d{12})(\.\d*)?, ")
"""A date, or a Unix time in seconds or milliseconds, at the start of a column's examples."""


def survey(source: Any) -> dict[str, Any]:
    """Return a table's columns, and under "suggested" a guess at the keywords of `read`."""
    table = open_table(source, Wanted(others=True))
    columns: list[dict[str, Any]] = []
    for cells in table.frame:
        distinct = cells.drop_nulls().unique(maintain_order=True)
        numeric = find_column(table.keep(table.row < 1000), [cells.name]).categories is None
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
    return {"rows": len(table), "columns": columns, "suggested": _guess(columns)}


def _guess(columns: list[dict[str, Any]]) -> dict[str, Any]:
    free = {re.sub("[ .]", "_", fold(column["name"])): column for column in columns}
    guess: dict[str, Any] = {}
    for part, usual in _USUAL_NAMES.items():
        key = next((key for key in free if re.fullmatch(usual, key)), None)
        if key is not None and not (part == "cost" and "reward" in guess):
            guess[part] = free.pop(key)["name"]
    dated = [key for key, column in free.items() if _DATE.match(column["examples"])]
    if dated and "time" not in guess:
        guess["time"] = free.pop(dated[0])["name"]
    for part in ("task", "episode"):  # A unit's rows usually stand together.
        blocks = [key for key, column in free.items() if column["in_blocks"]]
        if blocks and part not in guess:
            guess[part] = free.pop(min(blocks, key=lambda key: free[key]["distinct"]))["name"]
    if "action" not in guess:
        few = [key for key, column in free.items() if 2 <= column["distinct"] <= 10]
        few.sort(key=lambda key: free[key]["holds"] == "text")
        guess["action"] = free.pop(few[-1])["name"] if few else "ACTION"
    if "cost" not in guess:
        guess.setdefault("reward", "REWARD")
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
