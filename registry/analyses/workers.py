"""Where studies are evaluated: on local processes, or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import TypeVar

from registry.domain.errors import RegistryError

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

_PATIENCE_S = 30
_IN_FLIGHT = 64


def in_order(
    executor: Executor, function: Callable[[Task], Outcome], tasks: Iterable[Task]
) -> Iterator[Outcome]:
    """Like `executor.map`, but it takes only a few tasks at a time, and outlives no cluster.

    `function` must return its errors: one that is raised is taken for the loss of a worker.
    """
    pending = deque[Future[Outcome]]()
    try:
        for task in tasks:
            with _workers_alive():
                pending.append(executor.submit(function, task))
            if len(pending) >= _IN_FLIGHT:
                yield _outcome(executor, pending.popleft())
        while pending:
            yield _outcome(executor, pending.popleft())
    finally:
        for future in pending:
            future.cancel()


def _outcome(executor: Executor, future: Future[Outcome]) -> Outcome:
    # Dask keeps a task for whichever worker comes next, for ever if none does.
    dask_client = getattr(executor, "_client", None)
    with _workers_alive():
        while dask_client and not wait([future], timeout=1).done:
            dask_client.wait_for_workers(1, timeout=_PATIENCE_S)
        return future.result()


@contextmanager
def _workers_alive() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise RegistryError(
            f"A worker died or was lost ({type(error).__name__}), perhaps for want of memory. "
            "Run it again, if need be with fewer workers."
        ) from error


def processes(workers: int) -> Executor:
    # A forked process would inherit the connection, and keep its lock after a kill.
    context = multiprocessing.get_context("spawn")
    return ProcessPoolExecutor(workers, context, initializer=_follow_parent)


@contextmanager
def cluster(address: str) -> Iterator[Executor]:
    try:
        distributed = import_module("distributed")
    except ImportError:
        raise RegistryError('--scheduler needs Dask: pip install ".[dask]"') from None
    with ExitStack() as stack:
        try:
            distributed.comm.resolve_address(address)  # a client hangs on a malformed one
            client = distributed.Client(address, timeout=_PATIENCE_S, set_as_default=False)
            stack.enter_context(client)
            client.wait_for_workers(1, timeout=_PATIENCE_S)
        except (OSError, ValueError) as error:
            raise RegistryError(
                f"The Dask scheduler at {address} cannot be used: {error}\n"
                "Check the address, and that it has a worker."
            ) from None
        yield client.get_executor(pure=False)


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end with it: an orphan would wait for work for ever."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
