"""The memory ledger."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from service.errors import Busy, Oversized
from service.work.memory import Memory, Reservation

MB = 1 << 20


def test_what_can_never_fit_is_told_from_what_cannot_fit_now():
    memory = Memory(100 * MB)
    with Reservation(memory) as first, Reservation(memory) as second:
        first.grow_to(60 * MB)
        with pytest.raises(Busy):
            second.grow_to(50 * MB)
        with pytest.raises(Oversized):
            second.grow_to(101 * MB)
        second.grow_to(40 * MB)
    assert memory.reserved == 0


def test_a_fit_waits_for_another_to_free_its_memory():
    memory, waiting = Memory(100 * MB), Event()
    with ThreadPoolExecutor() as pool, Reservation(memory) as second:
        with Reservation(memory) as first:
            first.wait_for(60 * MB, lambda: None)
            admitted = pool.submit(second.wait_for, 70 * MB, waiting.set)
            assert waiting.wait(30)
            assert not admitted.done()
        admitted.result(30)
        assert memory.reserved == 70 * MB


def test_a_fit_does_not_wait_for_memory_that_a_queued_request_holds():
    memory = Memory(100 * MB)
    with Reservation(memory) as queued, Reservation(memory) as running:
        queued.grow_to(60 * MB)
        with pytest.raises(Busy):
            running.wait_for(70 * MB, pytest.fail)
