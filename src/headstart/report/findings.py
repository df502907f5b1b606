"""What a fitted policy does on its logs: the numbers behind the report."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import fdtrc, ndtr

from headstart.approximators.forest import ForestRegression
from headstart.arrays import Floats, Ints
from headstart.data.columns import recode
from headstart.data.labels import find_labels
from headstart.data.preparation import spell_actions
from headstart.data.transitions import Transitions
from headstart.evaluation.off_policy.episodes import Episodes
from headstart.learners.base import as_inputs
from headstart.policy.policy import Policy
from headstart.report.regions import Ranges, tally

MOST_ROWS, SHUFFLED_ROWS, MOST_SHUFFLED_COLUMNS = 20_000, 1_000, 200
N_PERIODS, N_LISTED, COARSE = 8, 5, 4


@dataclass(frozen=True)
class Sample:
    """Logged rows under the policy's columns, with the policy's view of them."""

    rows: Transitions
    values: Floats
    logged: Ints
    chosen: Ints

    @classmethod
    def of(cls, policy: Policy, rows: Transitions) -> "Sample":
        """Take a random sample, in the log's order."""
        if len(rows) > MOST_ROWS:
            picked = np.sort(np.random.default_rng(0).choice(len(rows), MOST_ROWS, replace=False))
            rows = rows.replace(weight=rows.weight * len(rows) / MOST_ROWS)[picked]
        logged = find_labels(rows.actions, policy.actions_, unknown=-1)[rows.action_index]
        rows, logged = rows[logged >= 0], logged[logged >= 0]
        own = find_labels(policy.actions_, rows.actions, unknown=-1)
        before, after = (
            recode(s, rows.columns, policy.columns) for s in (rows.state, rows.next_state)
        )
        rows = rows.replace(columns=policy.columns, state=before, next_state=after)
        values = policy.values_at(rows.state)
        if rows.allowed is not None:
            values = np.where(rows.allowed[:, own] | (own < 0), values, -np.inf)
        return cls(rows, values, logged, values.argmax(axis=1))


@dataclass(frozen=True)
class Drift:
    """How much better than usual for their states and actions the rows of each period did.

    Attributes:
        when: The middle of each period, in the log's time or else as a row number.
        reach: Half the width of each surprise's 95% interval.
        is_clear: Whether the periods differ by clearly more than chance.
    """

    when: Floats
    surprise: Floats
    reach: Floats
    is_clear: bool
    is_timed: bool


class Findings:
    """A policy, the rows that it was learned from, and those of them that are the unit's own."""

    def __init__(self, policy: Policy, learned: Transitions, own: Transitions | None) -> None:
        self.policy, self.has_own = policy, own is not None and len(own) > 0
        self.learned = Sample.of(policy, learned)
        self.own = Sample.of(policy, own) if own is not None and len(own) else self.learned
        self.actions = spell_actions(policy.actions_, policy.preparation)

    @cached_property
    def importance(self) -> dict[int, float]:
        """By column, the share of choices that change when it is shuffled; the greatest first."""
        rng = np.random.default_rng(0)
        states = rng.permutation(self.learned.rows.state)[:SHUFFLED_ROWS]
        usual, shares = self.policy.values_at(states).argmax(axis=1), {}
        for column in range(states.shape[1]):
            count = (
                len(states) * MOST_SHUFFLED_COLUMNS // max(states.shape[1], MOST_SHUFFLED_COLUMNS)
            )
            shuffled = states[: max(count, 1)].copy()
            shuffled[:, column] = np.roll(shuffled[:, column], 1)
            changed = self.policy.values_at(shuffled).argmax(axis=1) != usual[: len(shuffled)]
            shares[column] = float(changed.mean())
        return dict(sorted(shares.items(), key=lambda item: -item[1]))

    def ranges(self, count: int, most: int, *, even: bool = True) -> list[Ranges]:
        """Return the ranges of the columns that matter most."""
        states, columns = self.learned.rows.state, self.policy.columns
        leading = list(self.importance)[:count]
        return [Ranges.of(columns[at], at, states, most, even=even) for at in leading]

    @property
    def departure(self) -> float:
        """The share of logged decisions that the policy would take otherwise."""
        return float(np.mean(self.own.chosen != self.own.logged))

    def departures(self) -> list[dict[str, object]]:
        """Return the regions where the policy expects most from acting otherwise."""
        own, n_actions = self.own, len(self.actions)
        every = np.arange(len(own.chosen))
        gain = own.values[every, own.chosen] - own.values[every, own.logged]
        region, names = self._regions(own.rows.state)
        totals = tally([region], [len(names)], np.nan_to_num(gain, posinf=0))
        found = []
        for at in np.argsort(-totals, kind="stable")[: min(N_LISTED, np.count_nonzero(totals))]:
            differs = (region == at) & (own.chosen != own.logged)
            pair = np.bincount((own.logged * n_actions + own.chosen)[differs]).argmax()
            logged, chosen = (self.actions[action] for action in divmod(pair, n_actions))
            share = differs.sum() / (region == at).sum()
            found.append({"where": names[at], "logged": logged, "chosen": chosen, "share": share})
        return found

    def wanted(self) -> list[dict[str, object]]:
        """Return the regions and actions where more rows are likeliest to improve a choice.

        A state counts by the loss to expect if its runner-up is in truth the better action.
        """
        own, learned, n_actions = self.own, self.learned, len(self.actions)
        if n_actions < 2:
            return []
        region, names = self._regions(own.rows.state)
        shape = [len(names), n_actions]
        owned = tally([region, own.logged], shape, own.rows.weight) * self.has_own
        held = tally(
            [self._regions(learned.rows.state)[0], learned.logged], shape, learned.rows.weight
        )
        hoped = self.policy.q_function(self.policy.encoder(own.rows.state))
        hoped = np.where(np.isfinite(own.values), hoped, -np.inf)
        pair = np.argsort(-hoped, axis=1)[:, :2]
        counts = held[region[:, None], pair] + 1
        error = (self._surprises.std() or 1) * np.sqrt((1 / counts).sum(axis=1))
        lead = (-np.diff(np.take_along_axis(hoped, pair, axis=1))[:, 0] / error).clip(0, 8)
        loss = error * (np.exp(-(lead**2) / 2) / np.sqrt(2 * np.pi) - lead * ndtr(-lead))
        scarcer = pair[np.arange(len(pair)), counts.argmin(axis=1)]
        totals = tally([region, scarcer], shape, np.where(lead < 8, loss, 0))
        best = np.argsort(-totals, axis=None, kind="stable")[
            : min(N_LISTED, np.count_nonzero(totals))
        ]
        return [
            {
                "where": names[at],
                "action": self.actions[action],
                "own": round(owned[at, action]),
                "borrowed": max(round(held[at, action] - owned[at, action]), 0),
            }
            for at, action in zip(*np.unravel_index(best, shape), strict=True)
        ]

    @cached_property
    def drift(self) -> Drift | None:
        """How the unit's results moved over time, or None if it has too few rows to tell."""
        rows, surprise = self.own.rows, self._surprises
        if not self.has_own or len(rows) < 5 * N_PERIODS:
            return None
        # Where every episode starts at the same time, time only counts its steps.
        began = None if rows.time is None else rows.time[Episodes.of(rows).first]
        is_timed = began is not None and (len(began) == 1 or bool(np.ptp(began)))
        when = rows.time if is_timed and rows.time is not None else np.arange(len(rows)) + 1.0
        periods = np.array_split(np.argsort(when, kind="stable"), N_PERIODS)
        means = np.array([surprise[period].mean() for period in periods])
        # Neighbouring rows share luck, so the noise is measured between short runs of them.
        runs = np.array([[surprise[r].mean() for r in np.array_split(p, 5)] for p in periods])
        noise = runs.var(axis=1, ddof=1).mean() / 5 + 1e-18 * np.square(rows.reward).mean()
        chance = fdtrc(N_PERIODS - 1, 4 * N_PERIODS, means.var(ddof=1) / (noise or 1))
        middles = np.array([np.median(when[period]) for period in periods])
        reach = np.full(N_PERIODS, 2.04 * np.sqrt(noise))
        return Drift(middles, means, reach, bool(chance < 0.005), is_timed)

    @cached_property
    def _surprises(self) -> Floats:
        """Each own row's reward and next value, less what the other rows would suggest."""
        rows, policy = self.own.rows.replace(task=None), self.policy
        inputs = as_inputs(rows, policy.encoder)
        future = policy.q_function(inputs.next_features).max(axis=1)
        targets = rows.reward + rows.discount(policy.gamma) * future
        if len(rows) < 4:
            return np.asarray(targets - targets.mean())
        regression = ForestRegression(
            inputs.features,
            np.random.default_rng(0),
            group=inputs.action,
            n_groups=inputs.n_actions,
        )
        regression.regress(targets, 12)
        return np.asarray(targets - regression.held_out(targets))

    def _regions(self, states: Floats) -> tuple[Ints, list[str]]:
        """Return each state's region, or −1, and every region in words."""
        axes = self.ranges(2, COARSE, even=False)
        if len(axes) == 1:
            axes = self.ranges(1, 3 * COARSE)
        region, names = np.zeros(len(states), np.int64), [""]
        for axis in axes:
            group = axis(states)
            region = np.where((region < 0) | (group < 0), -1, region * len(axis) + group)
            names = [f"{name}, {axis.name} {label}" for name in names for label in axis.labels]
        return region, [name.removeprefix(", ") for name in names]
