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
