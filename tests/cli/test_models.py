import json
from pathlib import Path

import polars as pl
import pytest

import headstart as hs

FLAGS = "--task home --time time --calendar hour --state load --action move --reward gain"
FIT = "--gamma 0.5 --method pool --no-verdict --out policy"


def test_a_saved_model_serves_later_units_without_column_flags(run):
    said = run(f"fit log.csv {FLAGS} --target north {FIT} --save-model fleet")
    assert "holds every unit's logged rows" in said
    assert list(hs.FleetModel.load("fleet").tasks_) == ["north", "south"]

    own = pl.read_csv("log.csv").head(30).drop("home")
    own.with_columns(pl.col("load", "gain") * 0.9).write_csv("new.csv")
    summary = json.loads(run(f"fit new.csv --model fleet {FIT} --json --report page.html"))
    assert (summary["target_rows"], list(summary["sources"])) == (29, ["north", "south"])

    summary = json.loads(run(f"fit log.csv --model fleet --target south {FIT} --json"))
    assert list(summary["sources"]) == ["north"]
    assert "other tasks were not used" in summary["warnings"][0]
    assert "--target" in run(f"fit log.csv --model fleet {FIT}", status=2)

    run(f"fit --new --model fleet {FIT} --report page.html")
    Path("now.csv").write_text("time,load\n2025-03-01 10:00,1.5\n2025-03-01 11:00,-1.5\n")
    assert hs.load("policy").predict(Path("now.csv")).tolist() == [1, -1]
    assert "Policy:" in run("evaluate policy new.csv")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "Name the logs"),
        ("log.csv --model m --new", "drop the log"),
        ("log.csv --model m --all", "drop --all"),
        (f"log.csv {FLAGS} --new --save-model policy", "different files"),
        (f"log.csv {FLAGS} --new --save-model log.csv", "is an input"),
        ("--new --model log.csv", "not a Headstart model"),
        ("--new --model absent", "Cannot read absent"),
    ],
)
def test_mistakes_are_named(run, flags, message):
    assert message in run(f"fit {flags} {FIT}", status=2)
