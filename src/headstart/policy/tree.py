"""A small decision tree that imitates a policy, for people to read."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from headstart.arrays import Floats, Labels
from headstart.data.labels import as_text
from headstart.errors import HeadstartError
from headstart.policy.policy import Policy


@dataclass(frozen=True)
class Split:
    """Ask whether a feature is at most `threshold`. A branch is a split or an action's position."""

    feature: int
    threshold: float
    below: "Split | int"
    above: "Split | int"


@dataclass(frozen=True)
class ReadableTree:
    """Rules that imitate a policy; `str` shows them.

    Attributes:
        agreement: How often the rules choose as the policy does, on states they never saw.
        n_checked: How many such states there were.
    """

    policy: Policy
    root: Split | int
    agreement: float
    n_checked: int

    def predict(self, states: Any) -> Labels:
        """Return the action that the rules give in each state."""
        features = self.policy.encoder(self.policy.read_states(states)[0])
        return self.policy.actions_.take(_follow(self.root, features))

    def __str__(self) -> str:
        return (
            "\n".join(self._lines(self.root, ""))
            + f"\n\nAgrees with the policy on {self.agreement:.1%} of {self.n_checked:,} "
            "held-out states."
        )

    def _lines(self, node: Split | int, indent: str) -> Iterator[str]:
        if not isinstance(node, Split):
            yield f"{indent}-> {as_text(self.policy.actions_[node])}"
            return
        yield f"{indent}if {self._question(node)}:"
        yield from self._lines(node.below, indent + "    ")
        yield f"{indent}else:"
        yield from self._lines(node.above, indent + "    ")

    def _question(self, split: Split) -> str:
        encoder = self.policy.encoder
        column = self.policy.columns[encoder.source[split.feature]]
        match, fill = encoder.match[split.feature], encoder.fill[split.feature]
        if np.isinf(match):
            return f"{column.name} is known"
        if column.categories is None:
            gaps = encoder.source.count(encoder.source[split.feature]) > 1
            unknown = " or is unknown" * (gaps and fill <= split.threshold)
            return f"{column.name} <= {as_text(split.threshold)}{unknown}"
        if np.isnan(match):
            listed = ", ".join(
                filter(None, column.categories[: int(np.floor(split.threshold)) + 1])
            )
            return f"{column.name} is unknown or one of {listed}"
        return f"{column.name} is not {column.categories[int(match)]}"


def imitate(policy: Policy, states: Floats, n_leaves: int) -> ReadableTree:
    """Grow a tree on three quarters of the states, and measure its agreement on the rest."""
    if len(states) < 8 or n_leaves < 2:
        raise HeadstartError("A tree needs at least 8 states and 2 leaves. Give it the log.")
    order = np.random.default_rng(0).permutation(len(states))[:200_000]
    features, best = policy.encoder(states[order]), policy.values_at(states[order]).argmax(axis=1)
    held = len(order) // 4
    # scikit-learn rounds to single precision, so it is given ranks.
    levels, ranks = zip(
        *(np.unique(f, return_inverse=True) for f in features[held:].T), strict=True
    )
    model = DecisionTreeClassifier(max_leaf_nodes=n_leaves, random_state=0)
    tree = model.fit(np.column_stack(ranks), best[held:]).tree_

    def convert(node: int) -> Split | int:
        if tree.children_left[node] < 0:
            return int(model.classes_[tree.value[node].argmax()])
        below, above = convert(tree.children_left[node]), convert(tree.children_right[node])
        feature, rank = int(tree.feature[node]), int(tree.threshold[node])
        threshold = _roundest(*levels[feature][rank : rank + 2])
        return below if below == above else Split(feature, threshold, below, above)

    root = convert(0)
    agreement = float(np.mean(_follow(root, features[:held]) == best[:held]))
    return ReadableTree(policy, root, agreement, held)


def _follow(node: Split | int, features: Floats) -> np.ndarray:
    if not isinstance(node, Split):
        return np.full(len(features), node)
    below = features[:, node.feature] <= node.threshold
    return np.where(below, _follow(node.below, features), _follow(node.above, features))


def _roundest(low: float, high: float) -> float:
    """Return a number of few digits that is at least `low` and below `high`."""
    candidates = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(1, 17))
    return next((number for number in candidates if low <= number < high), float(low))
