"""The model file: every unit's logged rows, and the regressions that were fitted to them.

The fields of `Fit` and of the dataclasses within it are the format. To change one, raise the
version and go on reading the old.
"""

from collections.abc import Mapping

import numpy as np

from headstart.approximators.network import LOGISTIC, SCALED, Network
from headstart.compiled import one_blas_thread
from headstart.data.archive.container import Arrays, Format, Header, require
from headstart.data.archive.layout import check_encoder, describe_layout, rebuild_layout
from headstart.data.archive.logs import describe_logs, rebuild_logs
from headstart.data.archive.records import Unsaved, describe_record, rebuild_record
from headstart.data.columns import Columns
from headstart.data.transitions import Transitions
from headstart.files import PathLike
from headstart.models.ensemble import Ensemble
from headstart.models.fitting import Fit
from headstart.models.space import Space
from headstart.models.unit import DURATION

MODEL_FILE = Format("model", 1, "Fit it on fewer rows.")


def write_model(tasks: Mapping[str, Transitions], fit: Fit, path: PathLike) -> None:
    """Write a model and its rows. The same model always gives the same bytes."""
    arrays: Arrays = {}
    space, header = fit.shared.space, describe_logs(tasks, arrays)
    header["modelled"] = describe_layout(space.columns, space.actions)
    header["fit"] = describe_record(fit, "fit", arrays, _unsaved(space.columns, space.actions))
    MODEL_FILE.write(path, header, arrays)


def read_model(path: PathLike) -> tuple[dict[str, Transitions], Fit]:
    """Return the rows and the model in a file, or raise an error that says why not."""
    return MODEL_FILE.read(path, _rebuild)


def _unsaved(columns: Columns, actions: np.ndarray) -> Unsaved:
    """Labels go in the header, and training that goes on starts Adam afresh."""
    return {
        (Space, "columns"): lambda _: columns,
        (Space, "actions"): lambda _: actions,
        (Network, "moments"): lambda found: np.zeros((2, found["weights"].size), np.float32),
    }


def _rebuild(header: Header, arrays: Arrays) -> tuple[dict[str, Transitions], Fit]:
    tasks, unsaved = rebuild_logs(header, arrays), _unsaved(*rebuild_layout(header["modelled"]))
    fit: Fit = rebuild_record(Fit, header["fit"], "fit", arrays, unsaved)
    logged = [rows for rows in tasks.values() if rows.weight.any()]
    require(logged and logged == [*tasks.values()][: len(logged)], "its tasks are out of order")
    _check_space(fit.shared.space, logged[0])
    _check_sample(fit, len(logged))
    for part in vars(fit.shared).values():
        if isinstance(part, Ensemble):
            _check_ensemble(part, len(logged))
    with one_blas_thread(), np.errstate(all="ignore"):
        _try_out(fit)
    return tasks, fit


def _check_space(space: Space, rows: Transitions) -> None:
    check_encoder(space.encoder, len(space.columns))
    ours, theirs = (
        [(column.name, column.categories is None) for column in columns]
        for columns in (space.columns, rows.columns)
    )
    require(
        ours == theirs and set(space.actions.tolist()) <= set(rows.actions.tolist()),
        "the model and its rows have different columns or actions",
    )
    for name, values in vars(space).items():
        if isinstance(values, np.ndarray) and name != "actions":
            count = len(space.actions if values.ndim > 1 else space.encoder.source)
            require(len(values) == count and np.isfinite(values).all(), f"its `{name}` is off")
    require(
        all(
            0 <= at < space.n_features and grid.ndim == 1 and np.isfinite(grid).all()
            for at, grid in (*space.grids.items(), *space.clocks.items())
        )
        and all(len(space.grids[at]) == len(after) for at, after in space.clocks.items())
        and (space.floor <= space.ceiling).all(),
        "a feature's range is off",
    )


def _check_sample(fit: Fit, n_units: int) -> None:
    sample = fit.sample
    require(
        all(
            len(values) == len(sample.row) and not np.isinf(values).any()
            for values in vars(sample).values()
        )
        and all(values.ndim == 1 for values in (sample.row, sample.fold, sample.weight))
        and (np.diff(sample.unit) >= 0).all()
        and np.array_equal(np.unique(sample.unit), np.arange(n_units))
        and np.isin(sample.action, range(len(fit.shared.space.actions))).all()
        and ((sample.weight > 0) & np.isfinite(sample.state).all(axis=1)).all(),
        "the rows that the model learned are off",
    )


def _check_ensemble(ensemble: Ensemble, n_units: int) -> None:
    """Require every size that the kernels rely on, because they check none."""
    n_given, n_outcomes = ensemble.trend.shape
    losses = np.where(ensemble.is_binary, LOGISTIC, SCALED)
    require(
        ensemble.members
        and losses.shape == ensemble.scale.shape == ensemble.variance.shape == (n_outcomes,)
        and np.isfinite(ensemble.trend).all()
        and np.isfinite(ensemble.scale).all(),
        "a regression is off",
    )
    for network in ensemble.members:
        (n_inputs, width, n_outputs), n_learned = network.shape, network.n_learned
        size = (n_inputs + width) * (width + n_outputs) + n_units * n_learned
        require(
            min(n_given, width, n_outcomes, n_learned) > 0
            and (n_inputs, n_outputs) == (n_given + n_learned, n_outcomes + sum(losses == SCALED))
            and np.array_equal(network.losses, losses)
            and network.weights.shape == (size,)
            and np.isfinite(network.weights).all(),
            "a network is off",
        )


def _try_out(fit: Fit) -> None:
    """Run every member on a few rows, which shows whether the parts fit each other."""
    model, rows = fit.unit(0), fit.sample[np.arange(min(len(fit.sample.row), 5))]
    require(np.isfinite(model.residuals).all(), "its noise is off")
    require(model.limits.shape == (2, 3) and model.limits[:, DURATION].min() > 0, "a limit is off")
    luck = model.draw_luck(len(rows.row), np.random.default_rng(0))
    n_outcomes = model.mean(rows.state, rows.action).shape[1]
    allowed, members = model.allowed(rows.state), range(model.n_members)
    steps = [model.step(member, rows.state, rows.action[:, None], luck) for member in members]
    require(
        rows.outcomes().shape[1] == n_outcomes
        and rows.allowed.shape[1] in (0, len(model.space.actions))
        and (allowed is None or allowed.shape == rows.allowed.shape)
        and steps[0].state[:, 0].shape == rows.state.shape
        and all(np.isfinite(part).all() for step in steps for part in step),
        "its parts do not fit each other",
    )
