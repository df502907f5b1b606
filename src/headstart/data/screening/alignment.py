"""Finding, from what explains what, that a log's columns are out of step with one another.

Write xₜ, aₜ and rₜ for the state, action and reward in row t. In an aligned log, causes come first:

- aₜ may move the state from xₜ to xₜ₊₁. If the newest row is first, or the state was logged after
  the action, then aₜ goes with the move from xₜ₋₁ to xₜ, and says nothing of any later one.
- rₜ follows from (xₜ, aₜ, xₜ₊₁). If rewards are a row late, it follows from (xₜ₋₁, aₜ₋₁, xₜ), and
  nothing in its own step adds to that.

Every comparison is made given xₜ. So a controller that reacts to the state is no evidence, and nor
is an effect that the state carries to a later step. What the state leaves out, such as a
controller's memory or a hidden delay, shows on both sides of a row, and any sign of it on the
later side clears the log.
"""

import numpy as np

from headstart.data.screening.order import REMEDY
from headstart.data.screening.regression import Gain, Ridge, products, splines
from headstart.data.screening.windows import Windows
from headstart.data.transitions import Transitions

CONVINCING, CLEARING = 3.5, 3.0
"""In standard errors: the evidence that accuses a log, and that which clears it."""
LEAST_SHARE, LEAST_SHARE_OF_REST = 0.01, 0.1
"""What the wrong step must explain: of all the variance, and of what xₜ leaves."""
LOPSIDED = 0.35
"""The most that the right step may explain, beside the wrong one."""


def find_misalignment(rows: Transitions) -> str | None:
    """Return the evidence that the rows are misaligned, and the remedy, if there is any."""
    if (log := Windows.of(rows)) is None:
        return None
    if evidence := _actions_explain_the_past(log):
        remedy = "state was logged after its action, move the state columns down a row"
        if rows.time is None:
            return f"{evidence}. If the newest row is first, {REMEDY.lower()}. If each {remedy}"
        return f"{evidence}. If each {remedy}"
    return _rewards_come_late(log)


def _actions_explain_the_past(log: Windows) -> str | None:
    before, action, after = log.actions
    base = log.given_state(action).given(before, after, log.linked)
    backward = base.given(splines(log.move_in)).gain_over(base)
    if not _accuses(backward):
        return None
    # A controller that sees more than a noisy xₜ also goes with xₜ₋₁, but not with the move itself.
    blind = Ridge.of(action).given(log.linked)
    if blind.given(splines(log.move_in)).gain_over(blind).share < LOPSIDED * backward.share:
        return None
    forward = base.given(splines(log.moves_out[0])), base.given(*log.moves_out)
    if max(fit.gain_over(base).share for fit in forward) > LOPSIDED * backward.share:
        return None
    if _paid_for_next_move(log):
        return None
    moved = base.given(log.move_in).residuals - base.residuals
    column = log.names[np.abs(log.move_in.T @ moved).max(axis=1).argmax()]
    return (
        f'Each action goes with the change in "{column}" since the row above, and not with the '
        f"change that follows ({backward})"
    )


def _paid_for_next_move(log: Windows) -> bool:
    """Return whether rewards turn on the move that follows, as a trader's do who follows trends."""
    action, move_out = log.actions[1], log.moves_out[0]
    base = log.given_state(log.reward).given(
        action, products(action, log.modelled), splines(log.move_in), log.linked
    )
    gain = base.given(move_out, products(action, move_out)).gain_over(base)
    return gain.evidence > CLEARING and gain.share > LOPSIDED


def _rewards_come_late(log: Windows) -> str | None:
    before, action, _ = log.actions
    # Where the state shows the last action, as a lag or a pipeline does, that is the state's doing.
    shown = before - log.given_state(before).residuals
    base = log.given_state(log.reward).given(products(shown, log.modelled))
    earlier = base.given(
        before,
        products(before, log.modelled),
        splines(log.move_in),
        splines(log.ending),
        products(before, np.hstack([log.ending, log.linked[:, :1]])),
    )
    if not _accuses(backward := earlier.gain_over(base)):
        return None
    step = action, log.moves_out[0], log.linked[:, 1:2]
    curved = products(action, log.modelled), splines(log.moves_out[0])
    if base.given(*step, *curved).gain_over(base).share > LOPSIDED * backward.share:
        return None
    # Rewards that linger come from something that the state leaves out, such as a slow effect.
    if earlier.given(log.last_reward).gain_over(earlier).share > LOPSIDED * backward.share:
        return None
    # So do those of a system that is still moving from its last step, as a heater is.
    markov = log.given_state(log.moves_out[0]).given(action, products(action, log.modelled))
    momentum = markov.given(before, log.move_in).gain_over(markov)
    if momentum.evidence > CLEARING and momentum.share > LOPSIDED * backward.share:
        return None
    forward = earlier.given(*step), earlier.given(*step, *curved)
    if max(fit.gain_over(earlier).evidence for fit in forward) > CLEARING:
        return None
    return (
        "Each reward goes with the decision in the row above, and not with the one in its own row "
        f"({backward}). If rewards are logged a row late, move that column up a row. If actions "
        "take a step to work, add the action to the state with `lag` (--lag)"
    )


def _accuses(gain: Gain) -> bool:
    is_large = gain.share > max(LEAST_SHARE, LEAST_SHARE_OF_REST * gain.unexplained)
    return is_large and gain.evidence > CONVINCING
