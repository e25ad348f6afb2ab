"""Wrapped Python envs, as multiples of a plain loop over one env. The targets are for 2 cores.

Usage: python bench/wrapped.py [ENV ...]. Exits with 1 if a target is missed.
"""

import sys
from contextlib import ExitStack, closing

import puffer
from puffer.vector.creators import resolve
from puffer.vector.measure import compare, stepper
from puffer.vector.peers import plain_loop

# env: (envs, workers or 0 for Serial, target)
TARGETS = {
    "CartPole-v1": [(8, 0, 0.95), (64, 0, 0.95), (64, 2, 1.7), (8, 2, 1.2), (8, 4, 0.8)],
    "Hopper-v5": [(8, 2, 1.7)],
    "ALE/Breakout-v5": [(8, 2, 1.7)],
}


def measure(env):
    with ExitStack() as stack:
        _, (creator,) = resolve(env, 1)
        steppers = {"loop": plain_loop(stack.enter_context(closing(creator())))}
        for num_envs, workers, _ in TARGETS[env]:
            layout = {"num_workers": workers} if workers else {"backend": "serial"}
            envs = stack.enter_context(puffer.make(env, num_envs, copy=False, **layout))
            steppers[num_envs, workers] = stepper(envs)
        return compare(steppers, seconds=2.25, rounds=15)


def main(names):
    missed = False
    for env in names or TARGETS:
        rates = measure(env)
        print(f"{env}: a plain loop takes {rates['loop']:,.0f} steps/s")
        for num_envs, workers, target in TARGETS[env]:
            multiple = rates[num_envs, workers] / rates["loop"]
            missed |= multiple < target
            layout = f"{num_envs} envs, {f'{workers} workers' if workers else 'serial'}"
            verdict = "ok" if multiple >= target else "MISSED"
            print(f"  {layout:20} {multiple:5.2f}   target {target:4.2f}   {verdict}")
    return missed


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
