"""`headstart inspect`: a check-up of logs before fitting."""

from typing import Annotated, Any

import typer

from headstart.cli.columns import ColumnFlags, Logs, as_flags, open_logs, with_column_flags
from headstart.cli.output import say, say_json, say_left_out, say_table
from headstart.cli.shell import command_line
from headstart.cli.summaries import show_warnings

MOST_SHOWN = 30
MOST_ACTIONS_SHOWN = 8


@with_column_flags
def inspect(
    logs: Logs,
    *,
    columns: ColumnFlags,
    as_json: Annotated[bool, typer.Option("--json", help="Print it all as JSON.")] = False,
) -> None:
    """Show what is read from logs. Without flags, list the columns and suggest a command."""
    from headstart.data.checkup import check_up
    from headstart.data.formats import is_foreign
    from headstart.data.read import read
    from headstart.data.survey import survey

    sources = open_logs(logs)
    if columns.keywords or any(map(is_foreign, sources)):
        found = check_up(read(sources, **columns.keywords))
        (say_json if as_json else _show_checkup)(found)
        return
    found = survey(sources)
    found["command"] = command_line(["headstart", "inspect", *logs, *as_flags(found["suggested"])])
    (say_json if as_json else _show_survey)(found)


def _show_survey(found: dict[str, Any]) -> None:
    say(f"{found['rows']:,} rows.\n")
    header = ["name", "holds", "distinct", "empty", "examples"]
    say_table(header, [[column[key] for key in header] for column in found["columns"]])
    if found["withheld"]:
        names = ", ".join(f'"{name}"' for name in found["withheld"])
        say(f"\nNot suggested as state, since they look like outcomes or set-points: {names}.")
    say(f"\nA guess at the flags, to check and then use for `fit` too:\n{found['command']}")


def _show_checkup(found: dict[str, Any]) -> None:
    say(
        f"{found['transitions']:,} transitions in {found['episodes']:,} "
        f"episode{'s' * (found['episodes'] != 1)}, "
        f"{found['terminal']:,} terminal. Rewards sum to {found['reward_sum']:,.6g}."
    )
    say_left_out(found["left_out"])
    say()
    _show_some(["action", "rows"], list(found["action_rows"].items()))
    if found["tasks"]:
        actions = list(found["action_rows"]) * (len(found["actions"]) <= MOST_ACTIONS_SHOWN)
        rows = [
            [name, task["transitions"], task["episodes"], task["mean_reward"]]
            + [f"{task['coverage']:.0%}"]
            + [task["action_rows"][action] for action in actions]
            for name, task in found["tasks"].items()
        ]
        _show_some(["task", "rows", "episodes", "mean reward", "coverage", *actions], rows)
    header = ["name", "holds", "distinct", "unknown", "least", "most"]
    _show_some(["state", *header[1:]], [[c[key] for key in header] for c in found["columns"]])
    say(f"Coverage: {found['coverage']:.0%} of the pairs of action and state range were tried.")
    show_warnings(found["warnings"])
    if found["stops_fit"]:
        say("`fit` would refuse this log as it stands.")


def _show_some(header: list[str], rows: list[Any]) -> None:
    say_table(header, rows[:MOST_SHOWN])
    if len(rows) > MOST_SHOWN:
        say(f"... and {len(rows) - MOST_SHOWN:,} more, which --json lists.")
    say()
