import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import headstart as hs


@pytest.mark.parametrize("flags", ["--gamma 0", "--gamma 0.9 --one-step"])
def test_a_trial_without_a_state_goes_from_log_to_decision(run, flags):
    rng = np.random.default_rng(0)
    arm = rng.choice(["red", "green", "blue"], 300)
    loss = np.where(arm == "green", 0.2, 0.9) + 0.1 * rng.normal(size=300)
    pl.DataFrame({"day": np.arange(300) // 30, "arm": arm, "loss": loss}).write_csv("trial.csv")
    columns = "--action arm --cost loss --time day"
    found = json.loads(run(f"fit trial.csv {columns} {flags} --out p --report r.html --json"))
    assert (found["transitions"], found["verdict"]["verdict"]) == (300, "better")
    for given in ("", columns):
        estimate = json.loads(run(f"evaluate p trial.csv {given} --json"))
        assert estimate["value"] == pytest.approx(-0.2, abs=0.03)
    assert json.loads(run(f"inspect trial.csv {columns} --one-step --json"))["warnings"] == []
    Path("now.csv").write_text("customer\nAda\nBo\n")
    assert run("act p now.csv").count("green") == 2
    policy = hs.load("p")
    assert policy.predict(Path("now.csv")).tolist() == ["green"] * 2
    assert policy.predict(None).tolist() == policy.predict({}).tolist() == ["green"]
    assert policy.predict(np.empty((3, 0))).tolist() == ["green"] * 3


def test_a_stage_that_never_goes_on_is_learned_and_raises_no_false_alarm(run):
    log = {"id": np.arange(80) // 2, "stage": [1, 2] * 40, "a": ["ask", "sell", "ask", "keep"] * 20}
    pl.DataFrame(log | {"r": [0, 5, 0, 1] * 20}).write_csv("two.csv")
    flags = "--episode id --state stage --action a --reward r --gamma 0.5"
    assert json.loads(run(f"fit two.csv {flags} --out p --json"))["warnings"] == []
    assert hs.load("p").predict([1, 2]).tolist() == ["ask", "sell"]


def test_the_e_mail_trial(run, shared_data):
    log = shared_data / "trials" / "hillstrom.csv.gz"
    state = "recency,history,mens,womens,zip_code,newbie,channel"
    flags = f"--state {state} --action segment --reward visit --gamma 0"
    verdict = json.loads(run(f"fit {log} {flags} --out p --json"))["verdict"]
    assert verdict["verdict"] == "better"
    assert verdict["values"]["new policy"]["value"] == pytest.approx(0.183, abs=0.01)


def test_a_bandit_log_values_the_uniform_policy_as_its_own_trial_did(shared_data):
    columns = {"state": ["position", "user_feature_*"], "action": "item_id", "reward": "click"}
    columns |= {"time": "timestamp", "probability": "propensity_score", "one_step": True}
    rows = hs.read(shared_data / "trials" / "obd_bts_men.csv.gz", **columns)
    rng = np.random.default_rng(0)
    uniform = hs.evaluate(lambda states: rng.choice(rows.actions, len(states)), rows, gamma=0)
    assert -0.01 < uniform.low < 0.0046 < uniform.high < 0.02
    assert hs.evaluate(None, rows, gamma=0).value == pytest.approx(0.0069)
