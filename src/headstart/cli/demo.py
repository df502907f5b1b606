"""`headstart demo`: the main job, on a simulated fleet."""

from pathlib import Path
from typing import Annotated

import typer

from headstart.cli.columns import as_flags
from headstart.cli.fit import deliver
from headstart.cli.output import say
from headstart.cli.shell import command_line


def demo(
    out: Annotated[Path, typer.Option(help="The folder for its files.")] = Path("headstart-demo"),
    seed: Annotated[int, typer.Option(min=0, help="Seeds the fleet and the fit.")] = 0,
    verdict: Annotated[bool, typer.Option(help="Also check the policy on held-out rows.")] = False,
) -> None:
    """Learn to run a new home's battery from a simulated fleet's logs."""
    from headstart.data.read import read
    from headstart.errors import HeadstartError
    from headstart.files import write_atomically
    from headstart.progress import show_progress
    from headstart.workflows.demo import COLUMNS, GAMMA, TARGET, daily_saving, simulate_fleet
    from headstart.workflows.fit import fit_logs

    log, states, policy = out / "fleet.csv", out / "now.csv", out / f"home{TARGET}.headstart"
    fleet = simulate_fleet(seed)
    tables = {log: fleet, states: fleet.select(COLUMNS["state"]).tail(24).gather_every(4, 3)}
    contents = {path: table.write_csv().encode() for path, table in tables.items()}
    for path, content in contents.items():
        if path.exists() and path.read_bytes() != content:
            raise HeadstartError(f"{path} holds other data. Choose another folder with --out.")
    out.mkdir(parents=True, exist_ok=True)
    for path, content in contents.items():
        with write_atomically(path) as file:
            file.write(content)
    say(f"Simulated a fleet of homes with batteries. Home {TARGET} is new, with few rows.\n")
    flags = [*as_flags(COLUMNS), "--target", TARGET, "--gamma", str(GAMMA), "--seed", str(seed)]
    report = policy.with_suffix(".html")
    flags += [*["--no-verdict"] * (not verdict), "--report", str(report), "--out", str(policy)]
    command = command_line(["headstart", "fit", str(log), *flags])
    say(f"$ {command}\n")
    with show_progress():
        logs = read(log, **COLUMNS)
        result = fit_logs(logs, GAMMA, target=TARGET, verdict=verdict, seed=seed)
        alone = fit_logs(logs, GAMMA, target=TARGET, method="alone", seed=seed)
    deliver(result, COLUMNS, policy, report, command)
    say()
    say(
        f"On new simulated days, home {TARGET} saves {daily_saving(result.policy.predict):.2f} a "
        f"day with this policy, and {daily_saving(alone.policy.predict):.2f} learning alone."
    )
    acting = command_line(["headstart", "act", str(policy), str(states)])
    say(f"Next: open {report}, and run {acting}")
