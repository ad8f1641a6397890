import os
import threading
import time

import pytest

from strategic_usage.solvers import threads
from strategic_usage.solvers.threads import each, one_thread


@pytest.fixture
def crew(monkeypatch):
    """Three cores, whatever the machine has."""
    crew = threads._Crew(3, threads.ThreadPoolExecutor(3), set())
    monkeypatch.setattr(threads, "_crew", {os.getpid(): crew}.get)
    yield crew
    crew.pool.shutdown()
    assert not crew.busy


def test_work_that_hands_out_work_of_its_own_finishes_in_order(crew):
    def row(i):
        return each(lambda j: time.sleep(0.001) or (i, j), range(5))

    assert each(row, range(7)) == [[(i, j) for j in range(5)] for i in range(7)]


def test_idle_cores_join_in(crew):
    meeting = threading.Barrier(3, timeout=30)
    assert sorted(each(lambda _: meeting.wait(), range(3))) == [0, 1, 2]


def test_the_error_is_that_of_the_first_item_to_have_one(crew):
    def fail(i):
        time.sleep(0.05 if i == 1 else 0)
        if i:
            raise ValueError(i)

    with pytest.raises(ValueError, match="1"):
        each(fail, range(6))


def test_a_worker_with_one_core_keeps_to_its_own_thread(crew):
    with one_thread():
        assert set(each(lambda _: threading.get_ident(), range(9))) == {threading.get_ident()}
