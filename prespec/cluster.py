"""Runs shared-out tasks on a Dask cluster. A task holds arrays and settings, and never a key or a file."""

import hashlib
import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from prespec_core.errors import InputError
from prespec_core.native_threads import reproducible_arithmetic
from prespec_core.parallel import working_on
from studies.record.ledger import software_versions

SECONDS_TO_WAIT = 10
SMALLEST_SHARED_BYTES = 1 << 14
BATCHES_A_THREAD = 4  # so that a slow or a lost worker holds little up

_loaded: dict[str, Any] = {}  # on a worker: the latest job, with whatever its tasks have cached in it


def _run_batch(name: str, job: bytes, arrays: list[bytes], items: Sequence[Any]) -> list[Any]:
    loaded = _loaded.get(name) or pickle.loads(job, buffers=arrays)
    _loaded.clear()
    function, shared = _loaded[name] = loaded
    with reproducible_arithmetic():
        return [function(shared, item) for item in items]


class _Cluster:
    def __init__(self, client: Any) -> None:
        self.client, self.sent = client, dict[str, Any]()

    def _held(self, content: bytes | memoryview) -> Any:
        """Goes to each worker once, whichever jobs need it. The scheduler's copy outlives a lost worker."""
        digest = hashlib.sha256(content).hexdigest()
        if digest not in self.sent:
            self.sent[digest] = self.client.submit(bytes, bytes(content), key=f"prespec-data-{digest}")
        return self.sent[digest]

    def __call__(self, function: Callable[[Any, Any], Any], shared: Any, items: Sequence[Any]) -> Iterator[Any]:
        import cloudpickle

        arrays = []

        def stays_inside(buffer: pickle.PickleBuffer) -> bool:
            if is_small := buffer.raw().nbytes < SMALLEST_SHARED_BYTES:
                return is_small
            arrays.append(self._held(buffer.raw()))
            return False

        job = self._held(cloudpickle.dumps((function, shared), protocol=5, buffer_callback=stays_inside))
        name = hashlib.sha256(" ".join(part.key for part in (job, *arrays)).encode()).hexdigest()
        step = -(-len(items) // (BATCHES_A_THREAD * max(sum(self.client.nthreads().values()), 1)))
        batches = [
            self.client.submit(_run_batch, name, job, arrays, items[start : start + step], pure=False)
            for start in range(0, len(items), step)
        ]
        try:
            for batch in batches:
                yield from self._result(batch)
        finally:
            self.client.cancel(batches)

    def _result(self, batch: Any) -> Any:
        from concurrent.futures import CancelledError

        from distributed import KilledWorker

        while True:
            try:
                return batch.result(timeout=SECONDS_TO_WAIT)
            except TimeoutError:
                _require_workers(self.client)
            except (KilledWorker, CancelledError, OSError) as error:
                raise ClusterLost(f"The cluster failed ({type(error).__name__}).") from None


def _require_workers(client: Any) -> None:
    try:
        client.wait_for_workers(1, timeout=SECONDS_TO_WAIT)
    except OSError:  # a timeout is one too
        raise ClusterLost("The cluster has no worker.") from None


class ClusterLost(Exception):
    """No PrespecError, which would be put on record as the failure of an analysis or of a design."""


def _require_same_software(client: Any) -> None:
    ours = software_versions()
    for worker, theirs in client.run(software_versions, on_error="return").items():
        found = theirs if isinstance(theirs, dict) else {}
        if differing := [name for name in ours if name != "python" and found.get(name) != ours[name]]:
            raise InputError(
                f"The worker {worker} does not have {differing[0]} {ours[differing[0]]}, so its numbers could differ. "
                "Install the same versions on every worker."
            )


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """Without an address, the work stays on this machine's cores."""
    if address is None:
        yield
        return
    try:
        import dask
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask. Install it with `pip install 'prespec[dask]'`.") from None
    try:
        client = Client(address, timeout=SECONDS_TO_WAIT, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(
            f"No Dask scheduler answers at {address}. Check --scheduler, such as tcp://HOST:8786."
        ) from None
    try:
        with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1PB"}):
            _require_workers(client)
            _require_same_software(client)
            with working_on(_Cluster(client)):
                yield
    except ClusterLost as error:
        raise InputError(f"{error} The earlier steps are safe: run the command again, with or without it.") from None
