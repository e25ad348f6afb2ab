"""Wrapped Python envs, as multiples of a plain loop over one env. The targets are for 2 cores.

Usage: python bench/wrapped.py [ENV ...]. Exits with 1 if a target is missed. Two loops in two
processes, which never wait for each other, show the most that the machine has to give just now.
"""

import multiprocessing
import statistics
import sys
from contextlib import ExitStack, closing
from functools import partial

import puffer
from puffer.vector.creators import resolve
from puffer.vector.measure import rate, stepper
from puffer.vector.peers import plain_loop

ROUNDS, SECONDS = 61, 0.04  # short turns, so that a ratio's two sides see the same machine
# env: (envs, workers or 0 for Serial, target)
TARGETS = {
    "CartPole-v1": [(8, 0, 0.95), (64, 0, 0.95), (64, 2, 1.7), (8, 2, 1.2), (8, 4, 0.8)],
    "Hopper-v5": [(8, 2, 1.7)],
    "ALE/Breakout-v5": [(8, 2, 1.7)],
}


def loop_on_request(env, pipe):
    step = plain_loop(resolve(env, 1)[1][0]())
    while True:
        pipe.send(rate(step, pipe.recv()))


def two_loops(env, stack):
    context, pipes = multiprocessing.get_context("spawn"), []
    for _ in range(2):
        ours, theirs = context.Pipe()
        process = context.Process(target=loop_on_request, args=(env, theirs), daemon=True)
        process.start()
        stack.callback(process.kill)
        pipes.append(ours)

    def timer(seconds):
        for pipe in pipes:
            pipe.send(seconds)
        return sum(pipe.recv() for pipe in pipes)

    return timer


def measure(env):
    """The plain loop's steps a second, and quartiles of each other way's multiple of it."""
    with ExitStack() as stack:
        _, (creator,) = resolve(env, 1)
        loop = partial(rate, plain_loop(stack.enter_context(closing(creator()))))
        timers = {"two loops": two_loops(env, stack)}
        for num_envs, workers, _ in TARGETS[env]:
            layout = {"num_workers": workers} if workers else {"backend": "serial"}
            envs = stack.enter_context(puffer.make(env, num_envs, copy=False, **layout))
            timers[num_envs, workers] = partial(rate, stepper(envs))
        multiples = {key: [] for key in timers}
        for _ in range(ROUNDS):
            for key, timer in timers.items():
                plain = loop(SECONDS)
                timer(SECONDS / 8)  # wakes its workers
                multiples[key].append(timer(SECONDS) / plain)
        return loop(0.5), {key: statistics.quantiles(found) for key, found in multiples.items()}


def spread(quartiles):
    return "{1:5.2f} (quartiles {0:.2f} to {2:.2f})".format(*quartiles)


def main(names):
    missed = False
    for env in names or TARGETS:
        plain, multiples = measure(env)
        print(f"{env}: a plain loop takes {plain:,.0f} steps/s")
        print(f"  {'two separate loops':20} {spread(multiples['two loops'])}")
        for num_envs, workers, target in TARGETS[env]:
            quartiles = multiples[num_envs, workers]
            multiple = quartiles[1]
            missed |= multiple < target
            layout = f"{num_envs} envs, {f'{workers} workers' if workers else 'serial'}"
            verdict = "ok" if multiple >= target else "MISSED"
            print(f"  {layout:20} {spread(quartiles)}   target {target:4.2f}   {verdict}")
    return missed


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
