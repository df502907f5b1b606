"""Learning-curve studies: how well each method does with more and more target rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import clone

from headstart.data.transitions import Transitions
from headstart.envs.collect import Env, collect
from headstart.errors import HeadstartError, suggest
from headstart.evaluation.rollouts import roll_out
from headstart.evaluation.runs import Row, repeat
from headstart.files import PathLike
from headstart.transfer.samples.base import SampleMethod
from headstart.transfer.samples.methods import find_method
from headstart.transfer.transfer_fqi import TransferFQI

Tasks = Mapping[str, Env] | Sequence[Env]


@dataclass(frozen=True)
class FromSources:
    """A method that is offered only some of the sources."""

    method: str | SampleMethod
    names: Sequence[str]


@dataclass(frozen=True)
class SourcePolicy:
    """Direct policy transfer: learn from one source's rows and ignore the target's."""

    name: str


Method = str | SampleMethod | FromSources | SourcePolicy


@dataclass(frozen=True)
class Study:
    """Methods compared on the same randomly collected logs and the same roll-outs.

    Attributes:
        target: The environment in which policies are judged.
        sources: Environments, in a list or by name, or a function that draws them for each run
            from a generator. Those in a list are called S1, S2, ...
        learner: The `TransferFQI` whose settings all methods share. Returns use its γ.
        methods: Names of methods, or a dict from labels to names or configured methods.
        sizes: The numbers of target rows to try. Each log extends the one before.
        source_rows: The rows collected in each source.
        horizon: Where episodes are cut off while collecting.
        n_episodes: The roll-outs that judge each policy, as for `roll_out`.
    """

    target: Env
    sources: Tasks | Callable[[np.random.Generator], Tasks]
    learner: TransferFQI
    methods: Sequence[str] | Mapping[str, Method] = ("alone", "pool", "auto")
    sizes: Sequence[int] = (50, 100, 200, 400, 800)
    source_rows: int = 1_000
    horizon: int | None = None
    n_episodes: int | None = None

    def run(
        self,
        runs: int = 30,
        *,
        seed: int = 0,
        n_jobs: int | None = -1,
        checkpoints: PathLike | None = None,
    ) -> pl.DataFrame:
        """Return a table of `run`, `method`, `rows` and `score`. The arguments are `repeat`'s.

        Methods that measure compliance add a column for each source. Checkpoints are resumed
        only under the same settings, but changed environments need a new folder.
        """
        if checkpoints is not None:
            settings = self.methods, self.learner, self.sizes, self.source_rows
            digest = sha256(repr((*settings, self.horizon, self.n_episodes)).encode())
            checkpoints = Path(checkpoints) / digest.hexdigest()[:12]
        return repeat(self.run_once, runs, seed=seed, n_jobs=n_jobs, checkpoints=checkpoints)

    def only(self, *labels: str, **added: Method) -> Self:
        """Return this study with other methods: its own by label, others by name, or as given.

        A method's results do not depend on which others are run.
        """
        own = self._labelled()
        return replace(self, methods={**{name: own.get(name, name) for name in labels}, **added})

    def logs(self, rng: np.random.Generator) -> tuple[Transitions, dict[str, Transitions]]:
        """Return one run's longest target log, and its source logs."""
        if not len(self.sizes) or min(self.sizes) < 1:
            raise HeadstartError("`sizes` needs some numbers of target rows, each at least 1.")
        tasks = self.sources(rng) if callable(self.sources) else self.sources
        if not isinstance(tasks, Mapping):
            tasks = {f"S{number}": task for number, task in enumerate(tasks, 1)}
        sources = {
            name: collect(task, self.source_rows, horizon=self.horizon, seed=rng).trusting()
            for name, task in tasks.items()
        }
        target = collect(self.target, max(self.sizes), horizon=self.horizon, seed=rng)
        return target.trusting(), sources

    def run_once(self, rng: np.random.Generator) -> Iterator[Row]:
        """Yield one run's rows."""
        target, sources = self.logs(rng)
        fit_seed, test_seed = rng.integers(2**31, size=2).tolist()

        def trial(method: Any, rows: Transitions | None, names: Sequence[str]) -> Row:
            for name in set(names) - set(sources):
                raise HeadstartError(f'There is no source "{name}". {suggest(name, sources)}')
            model = clone(self.learner)
            model.method, model.random_state, model.n_jobs = find_method(method), fit_seed, 1
            model.fit(rows, {name: sources[name] for name in names})
            returns = roll_out(
                self.target, model, self.n_episodes, gamma=model.gamma, seed=test_seed
            )
            compliance = {f"compliance {name}": share for name, share in model.compliance_.items()}
            return {"score": returns.mean(), **compliance}

        for label, method in self._labelled().items():
            if isinstance(method, SourcePolicy):
                trials = [trial("pool", None, [method.name])] * len(self.sizes)
            else:
                arm = method if isinstance(method, FromSources) else FromSources(method, [*sources])
                trials = [trial(arm.method, target[:size], arm.names) for size in self.sizes]
            for size, result in zip(self.sizes, trials, strict=True):
                yield {"method": label, "rows": size, **result}

    def _labelled(self) -> Mapping[str, Method]:
        if isinstance(self.methods, Mapping):
            return self.methods
        return {str(method): method for method in self.methods}
