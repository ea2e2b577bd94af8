import contextlib

import pytest

from tests.workers.servers import Leader, Worker


@pytest.fixture
def start_worker():
    """Starts workers with task numbers of their own and one leader, unless told otherwise."""
    leader, started = Leader(), []
    with contextlib.ExitStack() as running:

        def start(**settings):
            started.append(
                running.enter_context(Worker(**{"task": len(started), "leader": leader, **settings}))
            )
            return started[-1]

        yield start
