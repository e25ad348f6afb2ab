"""Which core each worker is given: in a rollout, and while other programs take cores."""

import pytest

from puffer.vector.workers import balancing, huddle


class Worker:
    def __init__(self, core):
        self.core, self.steps, self.spins = core, 0, True

    def move_to(self, core):
        self.core = core

    def allow_spinning(self, is_allowed):
        self.spins = is_allowed


def rollout_times(speeds, monkeypatch, steps=1000):
    """The milliseconds that each of three rollouts takes, on cores of so many steps in each."""
    now, times = 0, []
    monkeypatch.setattr(balancing.time, "monotonic", lambda: now / 1000)
    workers, balancer = [Worker(core) for core in range(len(speeds))], balancing.CoreBalancer()
    for _ in range(3):
        balancer.begin(workers)
        began = now
        for worker in workers:
            worker.steps = 0
        while playing := [worker for worker in workers if worker.steps < steps]:
            balancer.look(playing)
            now += 1
            for worker in playing:
                worker.steps += speeds[worker.core]
        times.append(now - began)
    assert sorted(worker.core for worker in workers) == list(range(len(speeds)))
    return times


@pytest.mark.parametrize("speeds", [(2, 1), (1, 2, 2, 1), (1, 1)])
def test_a_slow_core_is_shared_among_the_workers(speeds, monkeypatch):
    best = 1000 * len(speeds) / sum(speeds)
    assert max(rollout_times(speeds, monkeypatch)) < 1.1 * best


def test_workers_huddle_for_as_long_as_that_is_faster(monkeypatch):
    monkeypatch.setattr(huddle, "current_core", lambda: 1)
    workers = [Worker(0), Worker(1)]
    gathering = huddle.Huddle(workers, serial_seconds=1e-3)

    def share_huddled(apart, together):
        seen = []
        for _ in range(10_000):
            seen.append(gathering.is_on)
            layout = [(worker.core, worker.spins) for worker in workers]
            assert layout == ([(1, False)] * 2 if gathering.is_on else [(0, True), (1, True)])
            gathering.count(together if gathering.is_on else apart)
        return sum(seen) / len(seen)

    assert share_huddled(0.6e-3, 1.2e-3) == 0  # an idle machine sees no trial
    assert share_huddled(3e-3, 1.2e-3) > 0.95
    assert share_huddled(0.6e-3, 1.2e-3) < 0.25
    assert share_huddled(3e-3, 6e-3) < 0.03  # the envs have grown slower
