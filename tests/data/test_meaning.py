"""What a log's rows mean: closing rows, blanks, holes, the lengths of steps and trials."""

import io
import re

import numpy as np
import polars as pl
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

import headstart as hs
from headstart.data.transitions import align, concatenate
from headstart.learners.base import usable_rows


def small(text, **columns):
    text = text.replace(" ", "\n")
    return hs.read(io.StringIO(text), **{"state": "s", "action": "a", "reward": "r"} | columns)


def timed(actions, steps, tasks=None, **columns):
    log = {"t": np.cumsum([0, *steps[:-1]]), "s": np.arange(len(steps)), "a": actions, "r": 1.0}
    if tasks is not None:
        log["unit"], columns["task"] = tasks, "unit"
    return hs.read(pl.DataFrame(log), time="t", state="s", action="a", reward="r", **columns)


STEP = st.tuples(st.sampled_from(["plain"] * 4 + ["unpaid", "idle"]), st.sampled_from([1, 1, 1, 9]))
EPISODE = st.tuples(
    st.sampled_from("AB"),
    st.lists(STEP, min_size=1, max_size=5),
    st.sampled_from(["end", "cut", None]),
    st.sampled_from(["no closing row", "flag on it", "flag before it", "flag on both"]),
    st.sampled_from([False, False, False, True]),
)


def lay_out(episodes):
    """Return a log whose rewards are distinct powers of two, and what each decision earned.

    An episode may open with a reward and no action, which no decision has earned.
    """
    log, earned, time = [], {}, 0
    for number, (task, steps, flag, closing, has_opening) in enumerate(episodes):
        steps = [("opening", 1)] * has_opening + [("plain", steps[0][1]), *steps[1:]]
        steps += [("idle", 1)] * (closing != "no closing row")
        for at, (kind, wait) in enumerate(steps):
            state, remaining = len(log), len(steps) - 1 - at
            reward = None if kind == "unpaid" else 2.0**state
            flagged = {"flag before it": (1,), "flag on both": (0, 1)}.get(closing, (0,))
            row = {"unit": task, "ep": number, "t": time, "s": state, "r": reward}
            row |= {"a": None if kind in ("idle", "opening") else "go"}
            row |= {"next": state + 1 if remaining else None}
            log.append(row | {f: f == flag and remaining in flagged for f in ("end", "cut")})
            decision = max(earned, default=0) if kind == "idle" else state
            earned[decision] = earned.get(decision, 0) + (reward or 0) * (kind != "opening")
            time += wait
    schema = {"a": pl.String, "r": pl.Float64, "next": pl.Float64}
    return pl.DataFrame(log, schema_overrides=schema), {s: r for s, r in earned.items() if r}


def learned(*parts):
    pairs = []
    for rows in parts:
        rows = rows.decisions()
        paid = rows.has_reward & (rows.reward != 0)
        pairs += zip(rows.state[paid, 0].tolist(), rows.reward[paid].tolist(), strict=True)
    return sorted(pairs)


@settings(max_examples=200)
@given(st.lists(EPISODE, min_size=1, max_size=7), st.booleans(), st.booleans(), st.randoms())
def test_every_reward_is_learned_from_once(episodes, has_next, has_time, random):
    log, earned = lay_out(episodes)
    columns = {"task": "unit", "episode": "ep", "terminal": "end", "truncated": "cut"}
    columns |= {"next_state": "next" if has_next else None, "time": "t" if has_time else None}
    if has_time:
        log = log[random.sample(range(len(log)), len(log))]
    try:
        rows = hs.read(log, state="s", action="a", reward="r", **columns)
    except hs.HeadstartError as error:
        if re.search("gives a transition|a reward but no action|episodes open", str(error)):
            reject()
        raise
    expected = sorted(earned.items())
    assert len(rows) + sum(n for task in rows.left_out.values() for n in task.values()) == len(log)
    assert learned(rows) == learned(usable_rows(rows, 1.0)) == expected
    assert np.isfinite(usable_rows(rows, 1.0).reward).all()
    tasks = rows.by_task()
    assert learned(*tasks.values()) == learned(concatenate(tasks.values())) == expected
    assert learned(*(usable_rows(own, 1.0) for own in tasks.values())) == expected
    for name, own in tasks.items():
        assert set(log.sort("s")["unit"][own.decisions().state[:, 0].astype(int)]) == {name}
    if len(set(rows.task)) == log["unit"].n_unique():
        fold = np.array([random.random() < 0.5 for _ in range(len(rows))])
        assert learned(rows[fold], rows[~fold]) == expected


FLAGGED = {"terminal": "end"}


@pytest.mark.parametrize(
    ("text", "columns", "terminal"),
    [
        ("s,a,r,end 0,x,1,0 1,x,2,0 2,,10,1", FLAGGED, True),
        ("s,a,r,end 0,x,1,0 1,x,2,1 2,,10,1", FLAGGED, True),
        ("s,a,r,end 0,x,1,0 1,x,2,1 2,,10,0", FLAGGED, True),
        ("s,a,r,end 0,x,1,0 1,x,,0 ,,12,1", FLAGGED, True),
        ("s,a,r,end 0,x,1,0 1,x,2,0 2,,10,1", {"truncated": "end"}, False),
        ("s,a,r,ep 0,x,1,7 1,x,2,7 2,,10,7", {"episode": "ep"}, False),
        ("s,a,r,end,n 0,x,1,0,1 1,x,2,0,2 2,,10,1,", FLAGGED | {"next_state": "n"}, True),
        ("s,a,r,end,t 0,x,1,0,0 1,x,2,0,1 2,,10,1,1", FLAGGED | {"time": "t"}, True),
        ("s,a,r,end,t 0,x,1,0,0 1,x,2,0,1 2,,10,1,90", FLAGGED | {"time": "t"}, True),
    ],
)
def test_a_closing_row_pays_the_step_before_it(text, columns, terminal):
    rows = small(text, **columns)
    assert rows.reward.tolist() == [1, 12]
    assert rows.terminal.tolist() == [False, terminal]
    assert small(text, **columns, reward=None, cost="r").reward.tolist() == [-1, -12]


def test_a_lost_action_does_not_pay_an_unrelated_row():
    assert small("s,a,r,end 0,x,1,1 1,,9,1 2,x,3,1 3,x,4,1", **FLAGGED).reward.tolist() == [1, 3, 4]
    samples = small("s,a,r,n,end 0,x,1,5,0 1,,9,7,1 2,x,3,0,0", next_state="n", **FLAGGED)
    assert learned(samples) == [(0, 1), (2, 3)]


def test_idle_rows_lengthen_the_decision_before_them():
    rows = small("s,a,r 0,x,1 1,,8 2,,16 3,x,1 4,x,1")
    assert (len(rows), rows.left_out[""]["no action"]) == (2, 2)
    first = rows.decisions(0.5)[:1]
    assert (first.reward[0], first.duration[0], first.next_state[0, 0]) == (1 + 4 + 4, 3, 3)


@pytest.mark.parametrize("one_step", [False, True])
def test_a_blank_that_stands_for_an_action_is_refused(one_step):
    with pytest.raises(hs.HeadstartError, match=r'row 3, column "a".*"wait"'):
        small("s,a,r" + " 0,mail,1 1,,0 1,call,2" * 20, one_step=one_step)


def test_blanks_are_zeros_only_where_episodes_are_paid_at_their_end():
    late = "s,a,r,ep,end 0,x,,1,0 1,x,5,1,1 0,x,,2,0 1,x,,2,1 0,x,,3,0 1,x,,3,0"
    every = small(late, episode="ep", **FLAGGED).decisions()
    np.testing.assert_array_equal(every.reward, [0, 5, 0, np.nan, 0, 0])  # One outcome was lost.
    assert small(late, episode="ep").terminal.tolist() == [False, True, False, False]
    steady = small("s,a,r,end 0,x,1,0 1,x,,0 2,x,3,1", **FLAGGED)
    assert steady.left_out == {"": {"no reward": 1}}
    np.testing.assert_array_equal(steady.decisions().reward, [1, np.nan, 3])
    assert steady.decisions().next_state[1, 0] == 2


def test_each_task_has_its_own_habit_of_paying():
    late = "".join(f" late,0,x,,0 late,1,x,{pay},1" for pay in range(1, 7))
    rows = small(
        "u,s,a,r,end" + late + " often,0,x,1,0 often,1,x,,0 often,2,x,1,1", task="u", **FLAGGED
    )
    assert rows.left_out == {"often": {"no reward": 1}}


def test_a_prize_that_never_varies_makes_the_other_endings_zeros():
    assert small("s,a,r" + " 0,x,1 0,y," * 5, one_step=True).reward.tolist() == [1, 0] * 5
    assert len(small("s,a,r" + " 0,x,1 0,y, 0,y,0" * 5, one_step=True)) == 10


def test_regular_clocks_give_steps_of_exactly_one():
    rng = np.random.default_rng(0)
    steps = np.repeat([60.0, 900.0], 200) * rng.uniform(0.95, 1.05, 400)
    rows = timed(rng.choice(["x", "y"], 400), steps, np.repeat(["fast", "slow"], 200))
    assert (len(rows), set(rows.decisions().duration), rows.preparation) == (398, {1}, {})


@pytest.mark.parametrize("lengths", [[4], [1.1], [1, 5], [2, 2, 2, 3, 8]])
def test_an_action_explains_its_long_steps_but_no_outage(lengths):
    rng = np.random.default_rng(0)
    is_long = rng.random(800) < 0.2
    steps = np.where(is_long, rng.choice(lengths, 800), 1.0)
    outages = [np.flatnonzero(is_long)[3], np.flatnonzero(~is_long)[40]]
    steps[outages] = 300
    rows = timed(np.where(is_long, "long", "quick"), steps)
    assert rows.left_out[""]["before a hole in time"] == 2
    assert rows.duration == pytest.approx(np.delete(steps, outages)[:-1])


def test_holes_that_strike_at_random_stay_holes():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        steps = np.where(rng.random(500) < 0.05, 4, 1)
        rows = timed(rng.choice(list("abcd"), 500, p=[0.7, 0.2, 0.08, 0.02]), steps)
        assert rows.left_out[""]["before a hole in time"] == (steps[:-1] > 1).sum()


def test_a_job_lasts_as_long_in_every_task_and_file():
    rng = np.random.default_rng(0)
    is_long = rng.random(300) < np.repeat([0.1, 0.1, 0.9], 100)
    job, steps = np.where(is_long, "long", "quick"), np.where(is_long, 4, 1)
    together = timed(job, steps, np.repeat(list("ABC"), 100)).by_task().values()
    apart = align([timed(job[rows], steps[rows]) for rows in (slice(200), slice(200, None))])
    for rows in (*together, *apart):
        every = rows.decisions()
        assert every.duration.tolist() == np.where(every.action == "long", 4, 1).tolist()


def test_durations_come_back_from_a_written_file(tmp_path):
    rows = timed(["quick", "quick", "long"] * 20, [1, 1, 3] * 20)
    rows.write(tmp_path / "rows.csv")
    columns = {"state": "s", "next_state": "next_s", "action": "action", "reward": "reward"}
    for length in ({"duration": "duration"}, {"time": "time"}):
        again = hs.read(tmp_path / "rows.csv", **columns, **length)
        assert again.duration.tolist() == rows.duration.tolist()


def test_one_step_rows_may_share_a_time_and_need_no_state():
    text = "t,a,r 5,x,1 5,y,2 6,x,3"
    with pytest.raises(hs.HeadstartError, match="one_step"):
        small(text, state="t", time="t")
    with pytest.raises(hs.HeadstartError, match="one_step"):
        small(text, state=None)
    rows = small(text, state=None, time="t", one_step=True)
    assert (rows.reward.tolist(), rows.terminal.all(), rows.left_out) == ([1, 2, 3], True, {})


def treatments(length, n_episodes=12):
    """Return episodes that each end in a closing row with a prize."""
    step = np.tile(np.arange(length), n_episodes)
    closes = step == length - 1
    log = {"ep": np.arange(len(step)) // length, "s": step, "r": np.where(closes, 100, -1)}
    return pl.DataFrame(log | {"end": closes, "a": [None if c else "go" for c in closes]})


@pytest.mark.parametrize("length", [4, 60])
@pytest.mark.parametrize("marks", [FLAGGED, {"episode": "ep"}, FLAGGED | {"episode": "ep"}])
def test_closing_rows_that_come_first_are_refused_for_their_order(length, marks):
    columns = {"state": "s", "action": "a", "reward": "r"} | marks
    assert hs.read(treatments(length), **columns).reward.max() == 99
    with pytest.raises(hs.HeadstartError, match=r"row 1,.*newest row is first.*--trust alignment"):
        hs.read(treatments(length).reverse(), **columns)
    hs.read(treatments(length).reverse(), **columns, trust="alignment")


def test_a_closing_row_under_the_next_episodes_label_is_refused():
    log = treatments(60).with_columns(ep=pl.col("ep") + pl.col("end"))
    with pytest.raises(hs.HeadstartError, match="that episode's label"):
        hs.read(log, state="s", action="a", reward="r", episode="ep")


@pytest.mark.parametrize("marks", [FLAGGED, {"episode": "ep"}])
def test_a_row_for_each_reset_shows_that_states_follow_their_actions(marks):
    log = treatments(9).with_columns(pl.col("a").shift(), r=pl.col("r").shift().clip(-1, 0))
    columns = {"state": "s", "action": "a", "reward": "r"} | marks
    with pytest.raises(hs.HeadstartError, match="logged after the action"):
        hs.read(log, **columns)
    # The same rows are in order if the first state is logged again beside its action.
    assert len(hs.read(log.with_columns(s=(pl.col("s") - 1).clip(0)), **columns)) >= 84


def test_a_reward_before_any_decision_changes_no_value():
    log = treatments(5, 40).with_columns(a=pl.when(pl.int_range(pl.len()) != 10).then("a"))
    values = []
    for reward in (-1e6, 1e6):
        paid = log.with_columns(log["r"].cast(pl.Float64).scatter(10, reward))
        rows = hs.read(paid, state="s", action="a", reward="r", episode="ep", **FLAGGED)
        values.append(hs.FQI(1.0, random_state=0).fit(rows).q_values([[0]])[0, 0])
    assert values == pytest.approx([96, 96])


def test_a_unit_without_a_whole_transition_still_teaches_its_reward():
    text = "u,s,a,r" + " old,0,safe,1 old,0,push,2" * 10 + " lost,0,push,-500"
    tasks = small(text, task="u").by_task()
    assert [len(rows) for rows in tasks.values()] == [19, 0]
    model = hs.TransferFQI(0.5, method="pool").fit(tasks.pop("old"), tasks)
    assert model.predict([[0]]).tolist() == ["safe"]
