import numpy as np
import pytest

import headstart as hs
from headstart.evaluation.off_policy.log import Log
from headstart.evaluation.off_policy.replayed import Weather


def cart(exploration):
    """The action moves the speed, and the speed the place. The wind blows as it likes."""
    rng, steps = np.random.default_rng(0), []
    state = rng.normal(size=(80, 3))
    for _ in range(15):
        place, speed, wind = state.T
        push = np.where(rng.random(80) < exploration, rng.choice([-1, 1], 80), np.sign(-wind))
        after = np.column_stack([0.8 * place + speed, 0.5 * speed + push + 0.3 * wind, 0.7 * wind])
        after += rng.normal(0, [0.1, 0.1, 0.7], (80, 3))
        steps.append((state, push, -np.abs(place), after, np.zeros(80), np.arange(80)))
        state = after
    *parts, episode = map(np.concatenate, zip(*steps, strict=True))
    return hs.Transitions(*parts, episode=episode)


@pytest.mark.parametrize("exploration", [1, 0.2])
def test_only_what_nothing_controlled_moves_is_replayed(exploration):
    weather = Weather.find(Log(cart(exploration), 0.9, np.random.default_rng(0)))
    assert weather.controlled.tolist() == [True, True, False]
    assert not np.isnan(weather.unit.held_out()).any()
