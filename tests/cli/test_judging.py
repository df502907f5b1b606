import io
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import headstart as hs

FLAGS = "--state load --action move --reward gain --task home --time time --gamma 0"
IDEAL = np.sqrt(2 / np.pi)
"""The mean of |load|, which the best policy earns."""


def table(text):
    return pl.read_csv(io.StringIO(text))


def test_fit_gives_a_verdict_against_a_baseline(run):
    found = json.loads(run(f"fit log.csv {FLAGS} --target north --baseline one --out p --json"))
    verdict = found["verdict"]
    assert verdict["verdict"] == verdict["gains"]["baseline"]["verdict"] == "better"
    assert verdict["values"]["new policy"]["value"] == pytest.approx(IDEAL, abs=0.3)
    assert "later" in verdict["basis"]


def test_evaluate_reads_a_log_as_the_policys_was(run):
    run(f"fit log.csv {FLAGS} --target north --out p --no-verdict")
    pl.read_csv("log.csv").filter(home="south").drop("home").write_csv("new.csv")
    found = json.loads(run("evaluate p log.csv --target south --json"))
    assert found == json.loads(run("evaluate p new.csv --json"))
    assert found["value"] == pytest.approx(pl.read_csv("new.csv")["load"].abs().mean(), abs=0.1)
    assert "120 transitions" in run("evaluate p log.csv")
    assert "240 transitions" in run("evaluate p log.csv --action move --reward gain --terminal one")


def test_evaluate_rounds_actions_to_the_policys_levels(run):
    rng = np.random.default_rng(0)
    for name, top in (("a.csv", 1), ("b.csv", 0.9)):
        heat = rng.uniform(0, top, 300)
        pl.DataFrame({"x": rng.random(300), "heat": heat, "r": heat, "end": 1}).write_csv(name)
    run("fit a.csv --state x --action heat --bins 3 --reward r --terminal end --gamma 1 --out p")
    assert json.loads(run("evaluate p b.csv --json"))["value"] == pytest.approx(0.78, abs=0.05)


def test_act_explains_itself_and_keeps_the_users_columns(run):
    run(f"fit log.csv {FLAGS} --method pool --out p --no-verdict")
    Path("now.csv").write_text("load,margin,can\n1,a,1\n1,b,0\n50,c,1\n,d,1\n")
    acted = table(run("act p now.csv --values --margin --unfamiliar --allowed 1=can"))
    assert acted["recommended"][:2].to_list() == [1, -1]
    assert acted["margin"].to_list() == list("abcd")
    assert acted["policy_margin"][0] == pytest.approx(
        acted["value_1.0"][0] - acted["value_-1.0"][0]
    )
    assert acted["policy_margin"][1] is None
    assert acted["unfamiliar"].to_list() == [False, False, True, True]


def test_explored_rows_can_be_fitted_with_their_probabilities(run):
    run(f"fit log.csv {FLAGS} --method pool --out p --no-verdict")
    acted = table(run("act p log.csv --explore 0.3 --seed 1"))
    assert set(acted["probability"]) == {0.3, 0.7, 1}
    assert run("act p log.csv --explore 0.3") != run("act p log.csv --explore 0.3")
    acted.with_columns(gain=pl.col("load") * pl.col("recommended")).write_csv("next.csv")
    flags = "--action recommended --reward gain --probability probability --terminal one"
    found = json.loads(run(f"evaluate p next.csv {flags} --method importance --json"))
    assert found["low"] < IDEAL < found["high"]


def test_a_fleet_gets_one_file_and_survives_a_bad_unit(run):
    log = pl.read_csv("log.csv").with_columns(
        gain=pl.when(home="south").then(-pl.col("gain")).otherwise("gain")
    )
    pl.concat(
        [log, log.head(1).with_columns(home=pl.lit("lone"), gain=None)], how="vertical_relaxed"
    ).write_csv("all.csv")
    printed = run(f"fit all.csv {FLAGS} --all --verdict --out p --report r.html")
    assert 'No policy for "lone"' in printed
    assert "2 of 3 units have a policy" in Path("r.html").read_text()
    Path("now.csv").write_text("home,load\nnorth,1\nsouth,1\n")
    assert table(run("act p now.csv --unfamiliar"))["recommended"].to_list() == [1, -1]
    frame = pl.read_csv("now.csv")
    assert hs.load("p").predict(frame).tolist() == [1, -1]
    found = json.loads(run("evaluate p all.csv --terminal one --json"))
    units = found["units"]
    assert [unit["value"] for unit in units.values()] == pytest.approx([IDEAL] * 2, abs=0.2)
    assert found["skipped"] == ["lone"]


@pytest.mark.parametrize(
    ("toml", "flag"),
    [
        (
            'state.load = {column = "watts", scale = 0.001}\n'
            'action = {"1" = "up", "-1" = "down"}\ncolumns.action = "push"',
            "",
        ),
        ('columns = {state = "watts", action = "push"}', "--learn-mappings"),
    ],
)
def test_a_source_with_other_columns_and_actions_is_mapped(run, toml, flag):
    log = pl.read_csv("log.csv").drop("home")
    log.head(40).write_csv("new.csv")
    push = pl.when(move=1).then(pl.lit("up")).otherwise(pl.lit("down"))
    log.tail(200).select("gain", watts=1000 * pl.col("load"), push=push).write_csv("old.csv")
    Path("m.toml").write_text(f"[old]\n{toml}")
    flags = "--state load --action move --reward gain --target new --gamma 0 --out p --json"
    found = json.loads(run(f"fit new.csv old.csv {flags} --mappings m.toml {flag} --report r.html"))
    assert found["sources"]["old"]["effective_rows"] > 100
    assert hs.load("p").predict([-1, 1]).tolist() == [-1, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--all --target north", "drop --target"),
        ("--target north --scheduler tcp://127.0.0.1:1", "needs --all"),
        ("--target north --report p", "different files"),
        ("--target north --report log.csv", "is an input"),
        ("--all --learn-mappings", "--target"),
        ("--all --method pool --verdict", "verdicts need"),
        ("--target north --mappings m.toml", 'Did you mean "south"'),
    ],
)
def test_mistakes_exit_with_2(run, options, message):
    Path("m.toml").write_text("[sout]\nreward_scale = 2")
    assert message in run(f"fit log.csv {FLAGS} --out p {options}", status=2)


def test_a_cluster_gives_the_same_fleet(run):
    from distributed import LocalCluster

    settings = {"processes": False, "host": "127.0.0.1", "protocol": "tcp"}
    with LocalCluster(
        n_workers=2, threads_per_worker=1, dashboard_address=None, **settings
    ) as dask:
        run(f"fit log.csv {FLAGS} --all --out there --scheduler {dask.scheduler_address}")
        assert dask.scheduler.n_tasks >= 2
        run(f"reproduce chain-walk --runs 2 --out results --scheduler {dask.scheduler_address}")
    run(f"fit log.csv {FLAGS} --all --out here")
    assert Path("here").read_bytes() == Path("there").read_bytes()
    assert list(Path("results").rglob("*.csv"))
