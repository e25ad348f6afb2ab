"""Training steps/s beside the peers', on the same work."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import puffer
from bench.effort import Effort
from bench.peers.install import present
from bench.peers.remote import in_own_venv
from bench.report.cells import ABSENT, at_least, lead, number, quartiles, short, table
from bench.report.chart import Chart
from bench.report.page import Block
from bench.training import one_pass, training_timer
from puffer.config.files import tuned
from puffer.util.machine import usable_cores
from puffer.vector.measure import compare

NATIVE, TORCH, JAX, SB3 = "Puffer", "Puffer, torch learner", "PPO in JAX", "Stable-Baselines3"
COMPILED = f"{TORCH}, compiled"
TORCH_TARGETS = {1024: 0.7, 4096: 1.0}  # by the minibatch's size: times PPO in JAX
SB3_DEFAULTS = f"{SB3}, its defaults"
PORTED, PYTHON, HOPPER = "CartPole in C or JAX", "CartPole-v1 in Python", "Hopper-v5"


def ported_env(effort: Effort, chart: Chart, minibatch_size: int) -> Iterator[list[str]]:
    work, case = one_pass(minibatch_size=minibatch_size), f"{PORTED}, minibatch {minibatch_size}"
    timers = {NATIVE: training_timer("cartpole", **work | {"learner": "native"})}
    if present("torch"):
        work |= {"learner": "torch", "threads": usable_cores()}
        timers[TORCH] = training_timer("cartpole", **work)
        timers[COMPILED] = training_timer("cartpole", **work | {"torch_compile": not effort.quick})
    with ExitStack() as stack:
        if jax := in_own_venv(stack, "jax", "gymnax", "optax"):
            sizes = work["policy"]["hidden_size"], work["num_envs"], work["horizon"]
            settings = *sizes, minibatch_size, effort.pick(10, 1)
            compiling = jax.call("bench.peers.jax_ppo:compile_seconds", *settings)
            timers[JAX] = jax.timer("bench.peers.jax_ppo:stepper", *settings)
        found = compare(timers, effort.seconds(3), turn=0.2)
    for name in timers:
        chart.add(case, name, found.rate(name))
        row = [case * (name == NATIVE), name, quartiles(found.rate(name), short)]
        if name == JAX:
            row[1] += f", after {number(compiling)} s of compiling"
        elif jax:
            times = found.ratio(name, JAX).median
            target = TORCH_TARGETS[minibatch_size] if name == COMPILED else None
            row += [lead(times), at_least(times, target)]
        yield row
    yield from (["", name, ABSENT] for name in (TORCH, JAX) if name not in timers)


def hopper() -> dict[str, Any]:
    """Hopper's tuned settings, as far as they decide the work."""
    layer = tuned(HOPPER).as_layer()
    sizes = {key: layer["train"][key] for key in ("horizon", "minibatch_size", "update_epochs")}
    return {"policy": layer["policy"], "num_envs": layer["vec"]["num_envs"]} | sizes


def python_env(
    case: str, env: str, work: dict[str, Any], effort: Effort, chart: Chart
) -> Iterator[list[str]]:
    """Our envs are made once, so that no turn waits for workers to start."""
    work |= effort.pick({}, {"horizon": 16})
    settings = {key: value for key, value in work.items() if key != "num_envs"}
    with puffer.make(env, work["num_envs"], copy=False, compile=env == HOPPER) as envs:
        timers = {NATIVE: training_timer(envs, **settings)}
        if present("torch", "stable-baselines3"):
            from bench.peers.sb3_ppo import defaults_timer, same_work_timer

            timers[SB3] = same_work_timer(env, work)
            if env == HOPPER:
                timers[SB3_DEFAULTS] = defaults_timer(env, effort.pick(256, 16))
        found = compare(timers, effort.seconds(5), turn=0.4)
    for name in timers:
        chart.add(case, name, found.rate(name))
        speed = quartiles(found.rate(name), short)
        if name == NATIVE:
            yield [case + (", compiled" if envs.compiled else ""), name, speed]
        else:
            times, target = found.ratio(NATIVE, name).median, 5 if env == HOPPER else None
            yield ["", name, speed, lead(times), at_least(times, target)]
    if SB3 not in timers:
        yield ["", SB3, ABSENT]


def measure(effort: Effort) -> Block:
    chart = Chart("Training steps a second")
    rows = [row for size in TORCH_TARGETS for row in ported_env(effort, chart, size)]
    rows += python_env(PYTHON, "CartPole-v1", one_pass(), effort, chart)
    if present("mujoco", "imageio"):
        rows += python_env(HOPPER, HOPPER, hopper(), effort, chart)
    else:
        rows.append([HOPPER, "", ABSENT])
    return Block(table(["Env", "Trainer", "Steps/s", "Ours over the peer", "Target"], rows), chart)
