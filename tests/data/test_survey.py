import numpy as np
import polars as pl

from headstart.data.survey import survey


def test_a_time_column_is_found_by_its_cells_under_any_name():
    table = pl.DataFrame(
        {
            "Pegel": [1.5, 2.25, 3.0],
            "Zeit": ["13.03.2026 00:00", "13.03.2026 01:00", "13.03.2026 02:00"],
            "action": ["aus", "voll", "aus"],
        }
    )
    suggested = survey(table)["suggested"]
    assert (suggested["time"], suggested["state"]) == ("Zeit", ["Pegel"])


def test_unix_times_and_nested_names_are_recognised():
    table = pl.DataFrame(
        {
            "ts": [1767225600000, 1767226500000, 1767227400000],
            "load": [1.5, 2.25, 3.0],
            "step": [{"decision": "up", "cost": cost} for cost in (0.1, 0.2, 0.3)],
        }
    )
    expected = {"state": ["load"], "action": "step.decision", "cost": "step.cost", "time": "ts"}
    assert survey(table)["suggested"] == expected


def test_logged_probabilities_tell_which_column_is_the_action():
    rng = np.random.default_rng(0)
    columns = {"slot": 3, "item_id": 25, "click": 2, "region": 60}
    log = {name: rng.integers(count, size=2000) for name, count in columns.items()}
    log |= {"propensity": np.full(2000, 1 / 25), "user_feature_0": rng.choice(["x", "y"], 2000)}
    suggested = survey(pl.DataFrame(log))["suggested"]
    assert (suggested["action"], suggested["one_step"]) == ("item_id", True)
    assert suggested["state"] == ["slot", "region", "user_feature_0"]


def test_a_trend_is_no_restated_cost_and_a_day_that_never_recurs_is_a_time():
    day = np.arange(30)
    log = {"day": day, "load": 0.1 + 0.007 * day, "action": day % 2, "cost": 1 + 0.01 * day}
    expected = {"state": ["load"], "action": "action", "cost": "cost", "time": "day"}
    assert survey(pl.DataFrame(log))["suggested"] == expected
