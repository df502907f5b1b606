"""`headstart fit`: from logs to a policy file."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from headstart.cli.columns import (
    ColumnFlags,
    OptionalLogs,
    Scheduler,
    open_logs,
    read_mappings,
    with_column_flags,
)
from headstart.cli.output import say, say_json
from headstart.cli.shell import command_line
from headstart.cli.summaries import show_fit, show_fleet
from headstart.errors import HeadstartError

if TYPE_CHECKING:
    from headstart.workflows.fit import Fit
    from headstart.workflows.fit_fleet import FleetFit


@with_column_flags
def fit(
    context: typer.Context,
    logs: OptionalLogs = None,
    *,
    columns: ColumnFlags,
    gamma: Annotated[float, typer.Option(min=0, max=1, help="What the next step counts for.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The policy file to write.")],
    report: Annotated[Path | None, typer.Option(metavar="FILE", help="Write an HTML page.")] = None,
    target: Annotated[str | None, typer.Option(help="The task to learn a policy for.")] = None,
    new: Annotated[bool, typer.Option("--new", help="Learn for a unit with no rows yet.")] = False,
    every: Annotated[bool, typer.Option("--all", help="Learn a policy for every task.")] = False,
    method: Annotated[str, typer.Option(help="How to borrow: auto, alone, pool, ...")] = "auto",
    verdict: Annotated[
        bool | None,
        typer.Option(help="Check the policy on held-out rows.", show_default="unless --all"),
    ] = None,
    mappings: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A TOML file on sources with other columns or actions."),
    ] = None,
    learn_mappings: Annotated[
        bool, typer.Option("--learn-mappings", help="Learn the mappings that are not given.")
    ] = False,
    model: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Borrow from a saved model of the fleet.")
    ] = None,
    save_model: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also write a model of the fleet, with its logged rows."),
    ] = None,
    scheduler: Scheduler = None,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same policy.")] = 0,
    jobs: Annotated[int, typer.Option(help="Threads; -1 is one per core.")] = -1,
    as_json: Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")] = False,
) -> None:
    """Learn a policy from logs. With --target, borrow from the other tasks."""
    from headstart import cluster
    from headstart.data.read import read
    from headstart.files import check_output
    from headstart.models.fleet import FleetModel
    from headstart.progress import show_progress
    from headstart.workflows import modelled
    from headstart.workflows.fit import fit_logs
    from headstart.workflows.fit_fleet import fit_fleet
    from headstart.workflows.mapped import read_mapped

    sources, keywords = open_logs(logs) if logs else [], columns.keywords
    outputs = [path for path in (out, report, save_model) if path]
    for_one, maps = target is not None or new, mappings is not None or learn_mappings
    faults = {
        "Name the logs to learn from.": not logs and not (model and new),
        "With --model, the log is the target's. For a unit with no rows, drop the log.": (
            model and new and logs
        ),
        "--model gives one unit its sources, so drop --all, --save-model and any mappings.": (
            model and (every or save_model or maps)
        ),
        "A model needs the same columns in every log, so drop --save-model or the mappings.": (
            save_model and maps
        ),
        "--all learns for every task, so drop --target and --new.": every and for_one,
        "--scheduler shares out a fleet's units, so it needs --all.": scheduler and not every,
        "Mappings lead to one task's columns. Name it as --target.": maps and not for_one,
        "--out, --report and --save-model need different files.": (
            len({path.resolve() for path in outputs}) < len(outputs)
        ),
        "--all needs a single --task column.": every and len(_task_columns(keywords)) > 1,
        "Say which task the policy is for with --target, or give --all for a policy each, --new "
        "for a unit with no rows yet, or --method pool for one policy from all rows.": (
            keywords.get("task") and not (for_one or every or model or method == "pool")
        ),
    }
    for message in filter(faults.__getitem__, faults):
        raise HeadstartError(message)
    inputs = [path for path in (*sources, columns.file, mappings, model) if isinstance(path, Path)]
    for path in outputs:
        check_output(path, inputs)

    settings: dict[str, Any] = {"method": method, "seed": seed, "n_jobs": jobs}
    settings["verdict"] = not every if verdict is None else verdict
    result: Fit | FleetFit
    with nullcontext() if scheduler is None else cluster.scheduler(scheduler), show_progress():
        if model:
            loaded, own = FleetModel.load(model), None
            if sources:
                own, keywords = modelled.read_beside(loaded, sources, keywords, gamma)
            result = modelled.fit_from_model(loaded, own, gamma, target=target, **settings)
        elif every:
            log, (column,) = read(sources, **keywords), _task_columns(keywords) or ["file"]
            result = fit_fleet(log, gamma, task_column=column, **settings)
        elif maps:
            files, given = read_mapped(sources, keywords, read_mappings(mappings))
            settings |= {"mappings": given, "learn_mappings": learn_mappings}
            result = fit_logs(files, gamma, target=target, new=new, **settings)
        else:
            log = read(sources, **keywords)
            result = fit_logs(log, gamma, target=target, new=new, **settings)
        if save_model:
            modelled.save_model(log, keywords, gamma, save_model, n_jobs=jobs, random_state=seed)
    command = command_line(["headstart", *(context.obj or ["fit"])])
    deliver(result, keywords, out, report, command, as_json=as_json, model=save_model)


def deliver(
    result: "Fit | FleetFit",
    keywords: dict[str, Any],
    out: Path,
    report: Path | None,
    command: str,
    *,
    as_json: bool = False,
    model: Path | None = None,
) -> None:
    """Write the policy and the report, and print the summary, which names any `model` written."""
    from headstart.workflows.fit import Fit

    result.save(out, keywords)
    if report is not None:
        kind = " ".join(_task_columns(keywords)) or "unit"
        page = result.report(command, kind) if isinstance(result, Fit) else result.report(command)
        page.save(report)
    if as_json:
        files = {"policy": out, "report": report, "model": model}
        say_json(result.summary() | {kind: path and str(path) for kind, path in files.items()})
        return
    if isinstance(result, Fit):
        show_fit(result)
    else:
        show_fleet(result)
    say(f"Wrote {out}" + (f" and {report}" if report else ""))
    if model:
        say(f"Wrote {model}, which holds every unit's logged rows")


def _task_columns(keywords: dict[str, Any]) -> list[str]:
    task = keywords.get("task") or []
    return [str(name) for name in (task if isinstance(task, list) else [task])]
