"""What `fit` prints."""

import json
from typing import TYPE_CHECKING

from headstart.cli.output import say, say_left_out, say_table

if TYPE_CHECKING:
    from headstart.workflows.fit import Fit
    from headstart.workflows.fit_fleet import FleetFit

MOST_SOURCES_SHOWN, MOST_UNITS_SHOWN, MOST_WARNINGS_SHOWN = 20, 40, 20


def show_fit(result: "Fit") -> None:
    """Print what was read, what was borrowed from whom, which candidate won, and the verdict."""
    from headstart.learners.summary import tell_choice, tell_untried

    summary = result.summary()
    whose = f", {summary['target_rows']:,} of them the target's" if result.sources else ""
    if result.logs:
        say(f"Read {summary['transitions']:,} transitions{whose}.")
    say_left_out(summary["left_out"])
    show_warnings(summary["warnings"])
    for name, mapping in summary["mappings"].items():
        say(f"Mapping of {name}: {json.dumps(mapping, ensure_ascii=False)}")
    if result.sources:
        _show_sources(result)
    say(f"\n{tell_choice(result.model.choice_)}")
    if result.untried_actions:
        say(f"Check: {tell_untried(result.untried_actions, result.policy)}")
    say("" if result.verdict is None else f"\n{result.verdict}\n")


def show_fleet(result: "FleetFit") -> None:
    """Print a line for each unit, and why any has no policy."""
    from headstart.learners.summary import ORIGINS, tell_untried

    summary = result.summary()
    say(f"Read {summary['transitions']:,} transitions of {len(result.tasks):,} units.")
    say_left_out(summary["left_out"])
    show_warnings(summary["warnings"])
    rows = [
        [name, unit["rows"], round(sum(unit["borrowed"].values())), unit["choice"]["winner"]]
        + ([unit["verdict"]["verdict"]] if result.verdicts else [])
        for name, unit in summary["units"].items()
    ]
    say()
    header = ["unit", "rows", "borrowed", "policy", "verdict"]
    say_table(header[: len(rows[0])], rows[:MOST_UNITS_SHOWN])
    if len(rows) > MOST_UNITS_SHOWN:
        say(f"... and {len(rows) - MOST_UNITS_SHOWN:,} more units, which --json lists.")
    say()
    units = result.model.units_
    for winner in dict.fromkeys(unit.choice.winner for unit in units.values()):
        say(f"{winner}: {ORIGINS[winner]}")
    say("--json and --report give each unit's reason.")
    untried = {name: tell_untried(u.untried_actions, u.policy) for name, u in units.items()}
    show_warnings([f'Unit "{name}": {words}' for name, words in untried.items() if words])
    for name, reason in summary["failures"].items():
        say(f'No policy for "{name}". {reason}')
    say()


def show_warnings(warnings: list[str]) -> None:
    """Print what was mended in a log, and its likely mistakes."""
    for warning in warnings[:MOST_WARNINGS_SHOWN]:
        say(f"Check: {warning}")
    if len(warnings) > MOST_WARNINGS_SHOWN:
        say(f"... and {len(warnings) - MOST_WARNINGS_SHOWN:,} more, which --json lists.")


def _show_sources(result: "Fit") -> None:
    uses = sorted(result.sources.items(), key=lambda item: -item[1].effective_rows)
    rows = []
    for name, use in uses[:MOST_SOURCES_SHOWN]:
        changes = [f"{column} {shift:+.3g}" for column, shift in use.corrections.items()]
        changes += [f"{theirs} read as {ours}" for theirs, ours in use.relabelled.items()]
        counted = round(use.effective_rows)
        rows.append([name, use.verdict, use.rows, counted, ", ".join(changes), use.evidence])
    header = ["source", "verdict", "rows", "counted as", "corrections", "evidence"]
    shown = [at for at in range(len(header)) if any(row[at] != "" for row in rows)]
    say()
    say_table([header[at] for at in shown], [[row[at] for at in shown] for row in rows])
    if len(uses) > len(rows):
        say(f"... and {len(uses) - len(rows):,} more sources, which --json lists.")
