"""`read`: from logs as people keep them to `Transitions`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

from headstart.data.formats import TOOLS, is_foreign, read_foreign
from headstart.data.layout import FILE_NAME, Bins, Layout
from headstart.data.linking import file_names, link_rows
from headstart.data.opening import open_table
from headstart.data.sources import list_sources
from headstart.data.transitions import Transitions
from headstart.data.trust import as_trust
from headstart.errors import HeadstartError

Names = str | Sequence[str] | None


def read(
    source: Any,
    *,
    state: Names = None,
    action: Names = None,
    reward: str | None = None,
    cost: str | None = None,
    next_state: Names = None,
    terminal: str | None = None,
    truncated: str | None = None,
    episode: Names = None,
    time: Names = None,
    task: Names = None,
    weight: str | None = None,
    probability: str | None = None,
    duration: str | None = None,
    baseline: Names = None,
    allowed: Names | Mapping[Any, str] = None,
    next_allowed: Names | Mapping[Any, str] = None,
    categorical: Names = None,
    bins: Bins | Mapping[str, Bins] | None = None,
    calendar: Names = None,
    lag: Names = None,
    max_gap: float | str | timedelta | None = None,
    dates: str | None = None,
    one_step: bool = False,
    zone: str | None = None,
    trust: Names = None,
) -> Transitions:
    """Read a log, in which each row is a decision: the state, the action, the reward after it.

    A table needs `state`, `action` and `reward` or `cost`. Other tools' logs need nothing.

    Args:
        source: A path, folder or pattern such as `logs/*.csv`, an open file, a pandas or polars
            data frame, or a list of these.
        state: What was known before acting. In a name, `*` stands for any text.
        action: What was done. Several columns make one action of each combination.
        reward: What followed, where more is better.
        cost: What followed, where less is better.
        next_state: The state that followed, in the order of `state`. By default it is the state
            in the next row of the same task and episode.
        terminal: Whether the task ended with this row, so that nothing after it counts.
        truncated: Whether the episode was cut off after this row.
        episode: Tells the runs of one task apart.
        time: Orders the rows, and shows holes and how long each step took: one column, or a date
            and a time of day.
        task: The system that the row came from. Of several files, by default the file's name.
        weight: How much the row counts.
        probability: The chance that the logging policy gave to the action taken.
        duration: How many steps the row lasted, where `time` does not show it.
        baseline: The action that a rule of your own would have taken.
        allowed: Columns that say whether an action was legal: a mapping from actions to columns,
            or names that end in the action, such as `can_sell`.
        next_allowed: The same for `next_state`.
        categorical: State columns whose numbers are only labels.
        bins: For a continuous action, how many levels to round it to, or the levels themselves.
        calendar: Which of `hour`, `weekday` and `month` to add to the state, from `time`.
        lag: Columns whose earlier values join the state: `load` one step back, `load:24` 24.
        max_gap: The longest step in `time` that is no hole, such as 3 or "90min". By default,
            one and a half usual steps, or ten where times are irregular, or longer after an
            action that explains it.
        dates: "day-first" or "month-first", for dates such as 01/02/2025.
        one_step: Every row is a decision of its own, as in a trial or a bandit log. Rows may then
            share a time, and `state` may be left out.
        zone: The log's clock, such as "Europe/Berlin" or "+05:30": that of `calendar`, and of
            times without a zone. By default, the clock that the times are written on.
        trust: Which of "alignment", "states" and "rewards" a fit should take as they stand.

    Raises:
        HeadstartError: Naming the file, row, column and remedy, if the log cannot be read.
    """
    layout = Layout.of(**{key: value for key, value in locals().items() if key != "source"})
    sources = list_sources(source)
    if any(map(is_foreign, sources)):
        if bins is not None or replace(layout, task=(), trust=(), one_step=False) != Layout():
            raise HeadstartError(f"The logs of {TOOLS} are read without naming any columns.")
        rows = read_foreign(sources).replace(trust=as_trust(layout.trust))
        return rows.as_one_step() if one_step else rows
    layout.check()
    table = open_table(sources, layout.wanted())
    by_file = layout.task == (FILE_NAME,) and FILE_NAME not in table
    by_file |= not layout.task and len(sources) > 1 and all(isinstance(s, Path) for s in sources)
    return link_rows(
        table, layout.expand(table.frame.columns), file_names(table) if by_file else None
    )
