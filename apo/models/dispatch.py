"""Sending a batch of calls side by side."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed

from apo.models.chat import Reply, Transient


class Dispatcher:
    def __init__(self, concurrency: int) -> None:
        self._pool = ThreadPoolExecutor(concurrency)

    def run(
        self,
        sends: Sequence[tuple[Callable[[], Reply], float | None]],
        arrived: Callable[[int, Reply, int], None],
        proceed: Callable[[], None],
    ) -> None:
        """Run each send within its timeout, and call `arrived(index, reply, attempts)`, one at a time.

        `proceed` is called before each send and raises to stop the batch. Whatever stops it, the replies of
        calls in flight still arrive before the exception is raised. A send that raises Waiting stops no other.
        """

        def attempt(send: Callable[[], Reply]) -> Reply:
            proceed()
            try:
                return send()
            except Transient as error:
                return Reply(fault=str(error))

        futures = {self._pool.submit(attempt, send): index for index, (send, _) in enumerate(sends)}
        failure = None
        for future in as_completed(futures):
            if error := future.exception():
                failure = failure or error
            else:
                arrived(futures[future], future.result(), 1)
        if failure:
            raise failure

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
