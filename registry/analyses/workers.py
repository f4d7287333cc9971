"""Where studies are evaluated: on local processes, or on a Dask cluster."""

import multiprocessing
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Any

from registry.domain.errors import RegistryError

_PATIENCE_S = 30


def processes(workers: int) -> Executor:
    # A forked process would inherit the connection, and keep the writer's lock after a kill.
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
            # With no worker, a run would wait for ever while it held the writer's lock.
            client.wait_for_workers(1, timeout=_PATIENCE_S)
        except (OSError, ValueError) as error:
            raise RegistryError(
                f"The Dask scheduler at {address} cannot be used: {error}\n"
                "Check the address, and that it has a worker."
            ) from error
        yield client.get_executor(pure=False)


def _follow_parent() -> None:
    """A worker whose parent was killed would otherwise wait for work for ever."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def in_order(
    executor: Executor, function: Callable[[Any], Any], tasks: Iterable[Any]
) -> Iterator[Any]:
    return executor.map(function, tasks)
