"""`Simulator`: a Gymnasium environment whose dynamics advance many states at once."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np
from numpy.typing import ArrayLike

from headstart.arrays import Bools, Floats, Ints, Labels
from headstart.data.labels import find_labels
from headstart.envs.labelled import LabelledStates
from headstart.errors import HeadstartError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Outcome = tuple[Floats, Floats, Bools]
"""The next states, the rewards, and whether each episode ended."""


class Simulator(gymnasium.Env[Floats, Any], ABC):
    """An environment given by `starts` and `advance`, which work on one row per episode.

    Gymnasium's `reset` and `step` call them with one row, and `collect` and roll-outs with
    thousands. `reset(options={"state": ...})` starts from a chosen state.

    Args:
        bounds: The name, least and greatest value of each observed column.
        n_actions: How many actions there are. They are numbered from 0.
        gamma: The discount by which the task is judged.
        horizon: The decisions after which an episode is cut off.
        render_mode: "rgb_array" for `render` to return an image.

    Attributes:
        action_labels: What policies and logs call each action; by default its number.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(
        self,
        bounds: dict[str, tuple[float, float]],
        n_actions: int,
        *,
        gamma: float,
        horizon: int,
        render_mode: str | None = None,
    ) -> None:
        low, high = np.array(list(bounds.values()), dtype=np.float64).T
        self.observation_space = gymnasium.spaces.Box(low, high, dtype=np.float64)
        self.action_space = gymnasium.spaces.Discrete(n_actions)
        self.state_names = tuple(bounds)
        self.n_actions = n_actions
        self.action_labels: Labels = np.arange(n_actions)
        self.gamma = gamma
        self.horizon = horizon
        self.render_mode = render_mode

    @abstractmethod
    def starts(self, count: int, rng: np.random.Generator) -> Floats:
        """Return the first state of `count` episodes."""

    @abstractmethod
    def advance(self, states: Floats, actions: Ints, rng: np.random.Generator) -> Outcome:
        """Take one action in each state, leaving `states` as they are."""

    def observe(self, states: Floats) -> Floats:
        """Return what the agent sees: the columns in `bounds`. Any after them are hidden."""
        return states[:, : len(self.state_names)]

    def allowed(self, states: Floats) -> Bools | None:
        """Return which actions are legal in each state, or None if all always are."""
        return None

    def time_taken(self, states: Floats) -> Floats | None:
        """Return how many usual steps it took to reach each state, or None if always one."""
        return None

    def action_number(self, label: Any) -> int:
        """Return what `step` takes for an action's label, such as `predict` gives for one state."""
        return int(find_labels(np.reshape(label, 1), self.action_labels)[0])

    def test_starts(self) -> Floats | None:
        """Return the states from which policies are judged, or None to draw them by `starts`."""
        return None

    def draw(self, axes: "Axes", state: Floats) -> None:
        """Draw one state: by default, a bar for each observed column."""
        axes.barh(self.state_names, self.observe(state[None])[0])

    def as_starts(self, states: ArrayLike) -> Floats:
        """Return chosen first states as a matrix, having checked their width."""
        starts = np.array(states, dtype=np.float64, ndmin=2)
        width = self.starts(1, np.random.default_rng(0)).shape[1]
        if starts.shape[1:] != (width,):
            raise HeadstartError(
                f"A state of {type(self).__name__} has {width} numbers, not {starts.shape[-1]}."
            )
        return starts

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        super().reset(seed=seed)
        chosen = (options or {}).get("state")
        self._state = self.starts(1, self.np_random) if chosen is None else self.as_starts(chosen)
        self._steps = 0
        return self._observation(), self._info()

    def step(self, action: Any) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        if not self.action_space.contains(action):
            raise HeadstartError(
                f"The action {action!r} is not one of 0 to {self.n_actions - 1}. "
                "`action_number` gives the number of a label."
            )
        actions = np.array([action], dtype=np.int64)
        self._state, reward, terminal = self.advance(self._state, actions, self.np_random)
        self._steps += 1
        truncated = self._steps >= self.horizon
        return self._observation(), float(reward[0]), bool(terminal[0]), truncated, self._info()

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from matplotlib.figure import Figure

        canvas: Any = FigureCanvasAgg(Figure(figsize=(4.8, 3.6), layout="constrained"))
        self.draw(canvas.figure.add_subplot(), self._state[0])
        canvas.draw()
        return np.array(canvas.buffer_rgba())[..., :3]

    def _observation(self) -> Any:
        seen, space = np.array(self.observe(self._state), np.float64), self.observation_space
        return (space.labelled(seen) if isinstance(space, LabelledStates) else seen)[0]

    def _info(self) -> dict[str, Any]:
        mask, durations = self.allowed(self._state), self.time_taken(self._state)
        info: dict[str, Any] = {} if mask is None else {"action_mask": mask[0].astype(np.int8)}
        if durations is not None and self._steps:
            info["duration"] = float(durations[0])
        return info
