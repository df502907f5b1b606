import numpy as np
import pytest

import headstart as hs
from headstart.evaluation.folds import divide, stretches
from headstart.evaluation.verdict import judge


def bandit(count, seed, *, signal=1.0, **extras):
    """Log random one-step episodes, in which the action that matches the state's sign pays."""
    rng = np.random.default_rng(seed)
    state, action = rng.uniform(-1, 1, (count, 2)), rng.integers(0, 2, count)
    reward = signal * (action == (state[:, 0] > 0)) + 0.5 * rng.standard_normal(count)
    return hs.Transitions(state, action, reward, state, np.ones(count), **extras)


def test_every_rival_is_on_one_scale():
    rows = bandit(600, 0)
    rows = rows.replace(baseline=1 * (rows.state[:, 0] < 0))
    verdict = judge(hs.FQI(0.9, random_state=0), rows, rules={"ideal": lambda s: 1 * (s[:, 0] > 0)})
    truths = {"new policy": 1, "logged behaviour": 0.5, "ideal": 1, "baseline": 0}
    assert {k: v.value for k, v in verdict.values.items()} == pytest.approx(truths, abs=0.1)
    assert [verdict.against(name) for name in verdict.gains] == ["better", "cannot tell", "better"]


def test_harmful_pooling_is_called_worse_than_learning_alone():
    learner = hs.TransferFQI(0.9, method="pool", random_state=0)
    verdict = judge(learner, bandit(300, 0), {"opposite": bandit(2_000, 1, signal=-1)})
    assert verdict.against("learning alone") == verdict.against() == "worse"


def test_a_learner_that_memorises_noise_gains_nothing():
    from headstart.approximators.forest import ExtraTrees

    learner = hs.FQI(0.9, regressor=ExtraTrees(4, leaf_size=1), random_state=0)
    verdicts = [judge(learner, bandit(200, seed, signal=0)) for seed in range(20)]
    assert sum(verdict.against() == "better" for verdict in verdicts) <= 1
    assert abs(np.mean([v.gains["logged behaviour"].value for v in verdicts])) < 0.04


def test_with_a_time_column_the_judged_rows_come_later():
    rows = bandit(100, 0, time=np.random.default_rng(0).permutation(100))
    folds = divide(rows, stretches(rows), np.random.default_rng(0))
    assert len(folds) == 3
    assert all(rows.time[fold.taught].max() < rows.time[fold.judged].min() for fold in folds)
    assert "later" in judge(hs.FQI(0.9), rows).basis


def test_one_long_run_is_cut_into_stretches():
    rng = np.random.default_rng(0)
    state, action = rng.random(601), rng.integers(0, 2, 600)
    rows = hs.Transitions(state[:-1], action, action, state[1:], np.zeros(600))
    verdict = judge(hs.FQI(0.5, random_state=0), rows)
    assert verdict.values["new policy"].value == pytest.approx(2, abs=0.05)
    assert verdict.against() == "better"


@pytest.mark.parametrize("rows", [None, bandit(5, 0)])
def test_too_few_rows_cannot_tell(rows):
    verdict = judge(hs.TransferFQI(0.9), rows, {"other": bandit(100, 1)})
    assert verdict.against() == "cannot tell"
    assert "at least 20" in str(verdict)


def test_a_fold_that_borrows_nothing_is_not_fitted_again_alone(monkeypatch):
    fits, fit = [], hs.FQI.fit
    monkeypatch.setattr(hs.FQI, "fit", lambda *given, **more: fits.append(1) or fit(*given, **more))
    learner = hs.TransferFQI(0.9, replay=False, random_state=0)
    verdict = judge(learner, bandit(600, 0), {"junk": bandit(600, 1, signal=0)})
    assert verdict.against("learning alone") == "cannot tell"
    assert len(fits) == 3
