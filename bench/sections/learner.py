"""The learners on `cartpole`: beside Y, the core's peak, a second thread, and each other."""

from collections.abc import Iterator
from contextlib import ExitStack

from bench.effort import Effort
from bench.peak import peak_timer
from bench.peers.install import present
from bench.peers.remote import two_processes
from bench.report.cells import ABSENT, at_least, number, quartiles, short, table
from bench.report.page import Block
from bench.training import iterations, one_pass, training_timer
from bench.yardstick import on_this_cpu, yardstick
from puffer.vector.measure import Comparison, Timer, compare, timer

# Rollouts and minibatches large enough to repay torch's cost for each call.
FOR_TORCH = {"learner": "torch", "num_envs": 2048, "horizon": 64, "minibatch_size": 4096}


def cartpole(learner: str, hidden_size: int, threads: int) -> Timer:
    return training_timer("cartpole", **one_pass(hidden_size, learner=learner, threads=threads))


def operations(hidden_size: int) -> int:
    """For one step, were every product dense.

    A weight costs 2 forward, twice, and 4 backward; the inputs get no gradient.
    """
    return 8 * hidden_size * (hidden_size + 3) + 6 * 4 * hidden_size


def row(what: str, found: Comparison[str], key: str, to: str, target: float | None) -> list[str]:
    ratio = found.ratio(key, to)
    results = ["", quartiles(ratio)] if to == "Y" else [f"{quartiles(ratio)} times {to}", ""]
    speed = "" if key == "two" else short(found.rate(key).median)  # `trainers` has that one
    return [what, speed, *results, at_least(ratio.median, target)]


def arithmetic(found: Comparison[str], key: str, hidden_size: int) -> list[str]:
    each = operations(hidden_size)
    ours, peak = found.rate(key).median * each, found.rate("peak").median
    share = found.ratio(key, "peak").median * each
    result = f"{number(ours / 1e9)} GFLOP/s, {share:.0%} of the core's peak of {number(peak / 1e9)}"
    return ["The same, in dense-equivalent arithmetic", "", result]


def rows(effort: Effort) -> Iterator[list[str]]:
    y, peak, has_torch = yardstick(), peak_timer(), present("torch")
    one, two = (cartpole("native", 64, threads) for threads in (1, 2))
    timers = {"two": two, "one thread": one, "Y": y, "peak": peak}
    found = compare(timers, effort.seconds(4), turn=0.06)
    yield row("Native, 64 x 64, one thread", found, "one thread", "Y", on_this_cpu(0.35))
    yield arithmetic(found, "one thread", 64)
    yield row("Native, 64 x 64, two threads", found, "two", "one thread", 1.8)
    with ExitStack() as stack:
        pair = two_processes(stack, "bench.training:iterations", 1)
        timers = {"two": timer(iterations(2)), "two one-thread runs at once": pair}
        found = compare(timers, effort.seconds(8), turn=0.1)
    yield row("Native, 64 x 64, two threads", found, "two", "two one-thread runs at once", 0.9)
    if not has_torch:
        yield ["The torch learner", ABSENT]
        return
    for threads, words in (1, "one thread"), (2, "two threads"):
        timers = {learner: cartpole(learner, 256, threads) for learner in ("torch", "native")}
        timers |= {"peak": peak} if threads == 1 else {}
        found = compare(timers, effort.seconds(4), turn=0.1)
        yield row(f"Native, 256 x 256, {words}", found, "native", "torch", 1.5)
        if threads == 1:
            yield arithmetic(found, "native", 256)
    timers = {"Y": y, "torch": training_timer("cartpole", **one_pass(**FOR_TORCH))}
    found = compare(timers, effort.seconds(2), turn=0.1)
    what = "Torch, 64 x 64, 2048 envs, horizon 64, minibatch 4096"
    yield row(what, found, "torch", "Y", on_this_cpu(0.05))


def measure(effort: Effort) -> Block:
    return Block(table(["Learner", "Steps/s", "Result", "In Y", "Target"], rows(effort)))
