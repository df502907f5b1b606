"""`headstart reproduce`: run a published experiment."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from headstart.cli.columns import Scheduler
from headstart.cli.output import say, say_table

MOST_ROWS_SHOWN = 40


def reproduce(
    name: Annotated[str | None, typer.Argument(help="Leave it out to list them all.")] = None,
    runs: Annotated[
        int | None, typer.Option(min=1, help="Independent runs.", show_default="usually 30")
    ] = None,
    out: Annotated[Path, typer.Option(help="The folder for tables and figures.")] = Path("results"),
    seed: Annotated[int, typer.Option(min=0, help="Seeds the runs.")] = 0,
    jobs: Annotated[int, typer.Option(help="Worker processes; -1 is one per core.")] = -1,
    scheduler: Scheduler = None,
) -> None:
    """Run a published experiment, or list them. If interrupted, the same command resumes."""
    import polars as pl

    from headstart import cluster
    from headstart.experiments import runner
    from headstart.progress import show_progress

    if name is None:
        say_table(["experiment", "shows"], list(runner.list_experiments().items()))
        return
    with nullcontext() if scheduler is None else cluster.scheduler(scheduler), show_progress():
        written = runner.reproduce(name, out, runs=runs, seed=seed, n_jobs=jobs)
    headline = next(item for item in written.values() if isinstance(item, pl.DataFrame))
    if len(headline) <= MOST_ROWS_SHOWN:
        say_table(headline.columns, headline.rows())
    for path in written:
        say(f"Wrote {path}")
