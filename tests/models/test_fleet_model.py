"""Fitting a `FleetModel`, and giving it in place of the sources."""

import numpy as np
import polars as pl
import pytest
from sklearn.exceptions import NotFittedError

import headstart as hs
from headstart.models.fitting import Fit
from headstart.transfer.from_model import open_sources


def test_bad_tasks_are_refused_with_the_cause(carts):
    rows = carts.log(0.3, 40, 0)
    narrow = hs.Transitions([0.0], [0], [0], [0.0], [0])
    for tasks, message in [
        (rows, "For a single unit"),
        ({"a": pl.DataFrame()}, 'Task "a" is a DataFrame'),
        ({1: rows, "1": rows}, "name of its own"),
        ({}, "no transitions"),
        ({"a": rows[:0]}, "no transitions"),
        ({"a": rows, "b": narrow}, 'Tasks "a" and "b".*different state columns'),
    ]:
        with pytest.raises(hs.HeadstartError, match=message):
            hs.FleetModel().fit(tasks)


def test_a_suspect_log_stops_the_fit(carts):
    rows = carts.log(0.3, 400, 0)
    slip = rows.replace(reward=np.where(np.arange(400) == 7, 99_999, rows.reward))
    with pytest.raises(hs.HeadstartError, match="99,999"):
        hs.FleetModel().fit({"a": slip})


def test_an_unfitted_model_says_so(tmp_path):
    model = hs.FleetModel()
    for use in (
        lambda: model.save(tmp_path / "model"),
        lambda: model.simulator("a"),
        lambda: hs.TransferFQI(0.9).fit(None, model),
    ):
        with pytest.raises(NotFittedError, match="FleetModel is not fitted"):
            use()


def test_one_and_two_threads_give_the_same_bytes(cart_model, tmp_path):
    cart_model.save(tmp_path / "two")
    hs.FleetModel(n_jobs=1, random_state=0).fit(cart_model.tasks_).save(tmp_path / "one")
    assert (tmp_path / "one").read_bytes() == (tmp_path / "two").read_bytes()


@pytest.fixture
def fleet_fits(monkeypatch):
    """Records each time that a model of several units is fitted afresh."""
    calls, fit = [], Fit.of

    def counted(space, units, *rest, **settings):
        calls.extend([len(units)] * (len(units) > 1))
        return fit(space, units, *rest, **settings)

    monkeypatch.setattr(Fit, "of", counted)
    return calls


def test_a_new_unit_starts_from_the_model_and_leaves_it_as_it_was(
    cart_model, carts, fleet_fits, tmp_path
):
    cart_model.save(tmp_path / "before")
    target = carts.log(0.4, 60, 7)
    fitted, again = (
        hs.TransferFQI(0.7, random_state=0).fit(target, model)
        for model in (cart_model, hs.FleetModel.load(tmp_path / "before"))
    )
    assert not fleet_fits
    assert list(fitted.sources_) == [name for name, _ in carts.GAINS]
    assert fitted.predict([[0.9, 0.0], [-0.9, 0.0]]).tolist() == [-1, 1]
    assert np.array_equal(fitted.q_values(target.state), again.q_values(target.state))
    cart_model.save(tmp_path / "after")
    assert (tmp_path / "before").read_bytes() == (tmp_path / "after").read_bytes()


def test_other_methods_use_its_rows(cart_model, carts):
    target, learner = carts.log(0.4, 60, 7), hs.TransferFQI(0.7, method="pool", replay=False)
    ours, theirs = (
        learner.set_params(random_state=0).fit(target, sources).q_values(target.state)
        for sources in (cart_model, cart_model.tasks_)
    )
    assert np.array_equal(ours, theirs)


def test_the_verdict_starts_from_it_too(cart_model, carts, fleet_fits):
    learner = hs.TransferFQI(0.7, replay=False, random_state=0)
    verdict = hs.judge(learner, carts.log(0.4, 200, 7), cart_model)
    assert verdict.against() == "better"
    assert not fleet_fits


def test_the_targets_own_rows_are_never_among_its_sources(shop_model, cart_model):
    own = shop_model.tasks_["a"]
    _, sources, model = open_sources(own[100:], shop_model)
    assert model is None
    assert np.array_equal(sources["a"].time, own.time[:100])
    assert len(sources["b"]) == len(shop_model.tasks_["b"])
    _, sources, model = open_sources(cart_model.tasks_["weak"], cart_model)
    assert (model, len(sources["weak"])) == (None, 0)


def test_a_target_that_met_fewer_categories_gets_the_models(shop_model, shops):
    table = shops.table("c", 2, 5).with_columns(weather=pl.lit("sun"))
    target, _, model = open_sources(hs.read(table, **shops.COLUMNS), shop_model)
    assert model is shop_model
    assert target.columns == shop_model.fit_.shared.space.columns
    assert (target.state[:, 1] == 1).all()


def test_a_rare_reward_that_the_models_units_have_met_is_no_slip(carts):
    def with_jackpots(rows, every):
        return rows.replace(reward=np.where(np.arange(len(rows)) % every == 7, 900, rows.reward))

    model = hs.FleetModel(random_state=0).fit({"a": with_jackpots(carts.log(0.3, 200, 0), 20)})
    learner = hs.TransferFQI(0.7, method="pool", replay=False)
    target = with_jackpots(carts.log(0.3, 200, 1), 200)
    with pytest.raises(hs.HeadstartError, match="900"):
        learner.fit(target, {})
    assert learner.fit(target, model).transitions_.reward[7] == 900
