import pytest

import puffer
from puffer.vector import measure
from puffer.vector.measure import FEWEST_ROUNDS, Comparison, Spread, compare


def test_a_ratio_is_taken_within_each_round_so_the_machines_speed_cancels():
    speeds = [1, 10, 2, 50, 4]
    found = Comparison([{"peer": speed, "ours": 3 * speed} for speed in speeds])
    assert found.ratio("ours", "peer") == (3, 3, 3)
    assert found.rate("peer") == Spread(low=2, median=4, high=10)


def test_the_fastest_wins_most_rounds_even_with_the_lower_median():
    found = Comparison([{"a": 1, "b": 2}, {"a": 5, "b": 3}, {"a": 8, "b": 9}])
    assert found.rate("b").median < found.rate("a").median
    assert found.fastest("ab") == found.fastest("ba") == "b"


def test_a_round_in_which_no_agent_acted_gives_no_ratio():
    assert Comparison([{"a": 0, "b": 1}, {"a": 2, "b": 1}]).ratio("b", "a").median == 0.5
    assert Comparison([{"a": 0, "b": 1}]).ratio("b", "a").median == 0


def test_timers_take_turns_in_both_orders_after_a_round_that_does_not_count():
    calls = []
    timers = {name: lambda _, name=name: calls.append(name) or len(calls) for name in "ab"}
    found = compare(timers, seconds=0)
    assert "".join(calls[:8]) == "ab" + "ab" + "ba" + "ab"
    assert len(found.rounds) >= FEWEST_ROUNDS
    assert found.rounds[:2] == [{"a": 3, "b": 4}, {"a": 6, "b": 5}]


def test_choosing_legal_actions_is_not_timed_and_only_rows_that_act_count(monkeypatch):
    clock = [0.0]

    def taking(seconds, function):
        def slowly(*arguments):
            clock[0] += seconds
            return function(*arguments)

        return slowly

    envs = puffer.make("connect4", 10)
    monkeypatch.setattr(measure.time, "perf_counter", lambda: clock[0])
    monkeypatch.setattr(measure, "random_actions", taking(3.0, measure.random_actions))
    monkeypatch.setattr(envs, "step", taking(1.0, envs.step))
    assert measure.rate(measure.stepper(envs), 20) == pytest.approx(10)
