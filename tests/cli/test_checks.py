import json

import numpy as np
import polars as pl
import pytest

FLAGS = "--task home --state load,one --action move --reward gain"
FIT = f"{FLAGS} --gamma 0.5 --no-verdict --method alone --out p"


def test_a_reversed_log_stops_fit_until_it_is_ordered_or_trusted(run, tmp_path):
    pl.read_csv("log.csv").reverse().write_csv("back.csv")
    assert '--time "time"' in run(f"fit back.csv {FIT} --target north", status=2)
    assert not (tmp_path / "p").exists()
    assert json.loads(run(f"inspect back.csv {FLAGS} --json"))["stops_fit"]
    assert "Wrote p" in run(f"fit back.csv {FIT} --target north --time time")
    assert "Wrote p" in run(f"fit back.csv {FIT} --target north --trust alignment")
    assert "value" in json.loads(run("evaluate p log.csv --json"))
    assert 'Did you mean "alignment"' in run(f"fit back.csv {FIT} --all --trust align", status=2)


@pytest.mark.parametrize("whom", ["--target north", "--all", "--method pool"])
def test_fit_shows_what_inspect_finds(run, whom):
    log = pl.read_csv("log.csv")
    log.with_columns(log["load"].scatter(130, -9999.0)).write_csv("wild.csv")
    warnings = json.loads(run(f"inspect wild.csv {FLAGS} --json"))["warnings"]
    assert 'wild.csv, row 132, column "load"' in warnings[0]
    assert '"one" is constant' in warnings[1]
    assert json.loads(run(f"fit wild.csv {FIT} {whom} --json"))["warnings"] == warnings
    assert f"Check: {warnings[0]}" in run(f"fit wild.csv {FIT} {whom}")


def test_outcomes_and_set_points_are_not_suggested_as_state(run):
    rng = np.random.default_rng(0)
    on, cost = rng.integers(2, size=100), rng.random(100)
    names = ["Temp", "last_spend", "HeatSetPoint", "Cool Set Temp (F)", "conversion", "revenue"]
    log = {"action": on, "reward": -cost} | {name: rng.random(100) for name in names}
    pl.DataFrame(log | {"relay": 300 * on, "kwh": 4 * cost}).write_csv("plant.csv")
    found = json.loads(run("inspect plant.csv --json"))
    assert found["suggested"]["state"] == names[:2]
    assert found["withheld"] == [*names[2:], "relay", "kwh"]
    assert '"relay"' in run("inspect plant.csv")
