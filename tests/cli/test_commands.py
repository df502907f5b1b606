import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import headstart as hs

FLAGS = "--state load --action move --reward gain --task home --time time"


def test_fit_then_act(run, monkeypatch):
    summary = json.loads(run(f"fit log.csv {FLAGS} --target North --gamma 0 --out p --json"))
    assert (summary["target_rows"], summary["sources"]["south"]["rows"]) == (120, 120)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"note;LOAD\n=1+1;-1,5\n-2;1,5")))
    assert run("act p").splitlines() == ["note,load,recommended", "'=1+1,-1.5,-1.0", "-2,1.5,1.0"]
    assert "Agrees with the policy" in run("export p --onnx p.onnx --tree log.csv")


def test_act_repeats_the_preparation(run):
    Path("c.toml").write_text('action = ["move", "fan"]\ncalendar = "hour"\nlag = ["load:2"]')
    flags = FLAGS.replace("--action move", "--columns c.toml")
    run(f"fit log.csv {flags} --new --gamma 0 --out p")
    acted = list(csv.DictReader(io.StringIO(run("act p log.csv"))))
    log = pl.read_csv("log.csv")
    states = log.select(
        "load", hour=pl.int_range(240) % 24, lag=pl.col("load").shift(2).over("home")
    )
    expected = [label.split("|")[0] for label in hs.load("p").predict(states.to_numpy())]
    assert [row["recommended_move"] for row in acted] == expected
    assert acted[0]["recommended_fan"] == "'=low"
    assert (hs.load("p").q_values(log) == hs.load("p").q_values(states.to_numpy())).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--target nort --out p", 'Did you mean "north"'),
        ("--out p", "--target"),
        ("--target north --new --out p", "Drop --new"),
        ("--target north --out log.csv", "is an input"),
        ("--target north --out no/p", "Cannot write"),
        ("--target north --out p --method pol", 'Did you mean "pool"'),
        ("--target '\x1b[2J' --out p", r"\x1b[2J"),
    ],
)
def test_mistakes_exit_with_2(run, options, message):
    assert message in run(f"fit log.csv {FLAGS} --gamma 0.9 {options}", status=2)


def test_inspect_suggests_a_command_that_works(run):
    command = json.loads(run("inspect log.csv --json"))["command"].removeprefix("headstart ")
    assert json.loads(run(f"{command} --json"))["transitions"] == 238
    assert '"one" is constant' in run(f"inspect log.csv {FLAGS} --state one")


def test_the_demo_prints_the_command_that_gives_its_policy(run):
    command = next(line for line in run("demo").splitlines() if line.startswith("$ "))
    assert "The policy for home 7" in Path("headstart-demo/home7.html").read_text()
    run(command.removeprefix("$ headstart ") + "-again")
    policy = Path("headstart-demo/home7.headstart")
    assert policy.read_bytes() == Path(f"{policy}-again").read_bytes()


def test_help_loads_no_heavy_library():
    code = "import sys, headstart.cli.app; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"numba", "polars", "sklearn", "scipy"} & set(loaded.stdout.split())
