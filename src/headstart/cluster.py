"""Running jobs that share data through joblib: in threads here, or on a Dask cluster."""

import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import Context
from functools import partial
from typing import Any, TypeVar

from joblib import Parallel, delayed, parallel_config
from joblib.parallel import get_active_backend
from threadpoolctl import threadpool_limits

from headstart.errors import HeadstartError
from headstart.extras import import_extra
from headstart.progress import track

Data = TypeVar("Data")
Result = TypeVar("Result")

Run = tuple[Callable[[dict[str, Any]], Any], Mapping[str, Any]]

_held: dict[tuple[str, int], Run] = {}
"""The work and data of running jobs in this process, by a token for the run and its holder."""


@contextmanager
def scheduler(address: str, timeout: float = 10) -> Iterator[None]:
    """Send the fleet fits and experiment runs in this block to a Dask cluster.

    Args:
        address: The scheduler's, such as "tcp://127.0.0.1:8786". Its workers need the same
            version of Headstart. They receive the logs and send back pickles, so use only a
            cluster that you trust.
        timeout: The seconds to wait for the scheduler, and then for a first worker.
    """
    distributed = import_extra("distributed", "dask")
    if not isinstance(address, str) or not address.strip():
        raise HeadstartError('Give the scheduler\'s address, such as "tcp://127.0.0.1:8786".')
    try:
        client = distributed.Client(address, timeout=timeout, set_as_default=False)
    except (OSError, ValueError) as error:
        raise HeadstartError(
            f"Cannot reach a Dask scheduler at {address}: {error}. Start one with `dask scheduler`."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=timeout)
        except TimeoutError as error:
            raise HeadstartError(
                f"The cluster at {address} has no workers. Start one with `dask worker {address}`."
            ) from error
        with parallel_config(backend="dask", client=client):
            yield


def run_jobs(
    work: Callable[[dict[str, Data]], Result],
    jobs: Sequence[Sequence[str]],
    data: Mapping[str, Data],
    n_jobs: int | None,
    description: str,
) -> list[Result]:
    """Return, for each job, `work` applied to the entries of `data` that the job names.

    Both reach each worker once, so `work` may hold a large model. BLAS runs on one thread, so
    that the results are the same wherever the jobs run.
    """
    client = getattr(get_active_backend(prefer="threads")[0], "client", None)
    with ExitStack() as stack:
        stack.enter_context(threadpool_limits(1))
        if client is None:
            calls = [partial(_run, work, {name: data[name] for name in job}) for job in jobs]
        else:
            token = stack.enter_context(_on_every_worker(client, (work, data)))
            calls = [partial(_run_on_held, token, job) for job in jobs]
        parallel = Parallel(n_jobs, prefer="threads", return_as="generator", batch_size=1)
        return list(track(parallel(delayed(call)() for call in calls), description, len(calls)))


def _run(work: Callable[[dict[str, Data]], Result], entries: dict[str, Data]) -> Result:
    with threadpool_limits(1):
        return Context().run(work, entries)  # A fresh context has no progress bars.


def _run_on_held(token: str, names: Sequence[str]) -> Any:
    work, data = next(run for (key, _), run in _held.copy().items() if key == token)
    return _run(work, {name: data[name] for name in names})


@contextmanager
def _on_every_worker(client: Any, run: Run) -> Iterator[str]:
    """Give the work and its data to each worker once, even one that joins or restarts later.

    Data that is merely scattered dies with the workers that hold it. The scheduler keeps a
    plugin, and hands it to each newcomer.
    """
    from distributed import WorkerPlugin

    token = f"headstart-{secrets.token_hex(8)}"

    class Holder(WorkerPlugin):  # type: ignore[misc]
        def setup(self, worker: Any) -> None:
            self.limits = _hold(token, id(worker), run)

        def teardown(self, worker: Any) -> None:
            _release(token, id(worker), self.limits)

    with ExitStack() as stack:
        # Held here too, because joblib keeps the work local if the cluster has a single thread.
        stack.callback(_release, token, 0, _hold(token, 0, run))
        client.register_plugin(Holder(), name=token)
        stack.callback(client.unregister_worker_plugin, token)
        yield token


def _hold(token: str, holder: int, run: Run) -> Any:
    _held[token, holder] = run
    return threadpool_limits(1)


def _release(token: str, holder: int, limits: Any) -> None:
    del _held[token, holder]
    limits.restore_original_limits()
