"""The speed of DQN, SAC and TD3 beside their peers', and what their replay buffers cost."""

import statistics
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict
from typing import Any
from unittest import mock

import puffer
from bench.effort import Effort
from bench.hardware import resident_bytes
from bench.peers.install import present
from bench.peers.remote import Remote, in_own_venv
from bench.report.cells import (
    ABSENT,
    at_least,
    extremes,
    lead,
    number,
    quartiles,
    short,
    table,
    verdict,
)
from bench.report.page import Block
from bench.scoring import reliable, seeds_reaching, times
from bench.training import training_timer
from puffer.config.settings import Config
from puffer.training.replay_file import ReplayWriter
from puffer.util.machine import usable_cores
from puffer.vector.measure import compare

ENVS = {"dqn": "CartPole-v1", "sac": "Pendulum-v1", "td3": "Pendulum-v1"}
TARGETS = {64: 30, 256: 2.2}  # by the hidden size: times Stable-Baselines3
RANDOM_STEPS = 100
PENDULUM_RETURN = -200


def step_for_step(algo: str, hidden_size: int, minibatch_size: int) -> dict[str, Any]:
    """Arguments of `train` for a gradient step at each step of one env, with no tuned setting."""
    defaults = Config.defaults(algo)
    train = asdict(defaults.train)
    keys = defaults.fields["train"].keys() - {"seed", "eval_episodes"}
    return {key: train[key] for key in keys} | {
        "policy": defaults.as_layer()["policy"] | {"hidden_size": hidden_size},
        "device": "cpu",
        "minibatch_size": minibatch_size,
        "learning_starts": RANDOM_STEPS,
        "train_freq": 1,
    }


def gradient_steps(algo: str, hidden_size: int, effort: Effort) -> list[str]:
    size = 256 if hidden_size == 256 else 64 if algo == "dqn" else 100
    work, peers = step_for_step(algo, hidden_size, size), {}
    if present("torch", "stable-baselines3"):
        from bench.peers.sb3_off_policy import gradient_timer

        for threads in {1, usable_cores()}:
            peers[threads] = gradient_timer(
                algo, ENVS[algo], hidden_size, size, RANDOM_STEPS, threads
            )
    with ExitStack() as stack:
        ours = {
            name: training_timer(
                stack.enter_context(puffer.make(ENVS[algo], 1, copy=False, **options)), **work
            )
            for name, options in [("compiled", {"compile": True}), ("python", {"compile": False})]
        }
        found = compare(ours | peers, effort.seconds(2.5), turn=0.25)
    row = [algo.upper(), f"{hidden_size} x {hidden_size}, {size}"]
    row += [quartiles(found.rate(name), short) for name in ours]
    if not peers:
        return [*row, ABSENT]
    best = found.fastest(peers)
    leads = [found.ratio(name, best).median for name in ours]
    target = at_least(leads[0], TARGETS[hidden_size])
    return [*row, quartiles(found.rate(best), short), "; ".join(map(lead, leads)), target]


def pendulum(effort: Effort) -> Iterator[list[str]]:
    steps, episodes = effort.pick((10_000, 100), (200, 1))
    work = step_for_step("sac", 64, 100) | {"learning_rate": 1e-3, "total_timesteps": steps}
    work |= {"num_envs": 1, "out": False}
    ours = {"Puffer, env compiled": True, "Puffer, env in Python": False}
    found: dict[str, list[tuple[float, float]]] = {name: [] for name in ours}
    alone = []
    effort.warm_up(ENVS["sac"], compile=True, **work)
    with ExitStack() as stack:
        peer = in_own_venv(stack, "rltools", "mkl", "mkl-include", "gymnax")  # for its Gymnasium
        for seed in effort.seeds(5):
            for name, compiled in ours.items():
                run, seconds = effort.train(ENVS["sac"], seed, compile=compiled, **work)
                score = puffer.evaluate(run.policy, ENVS["sac"], episodes, seed=seed).mean_return
                found[name].append((seconds, score))
            if peer:
                result = peer.call("bench.peers.rltools_sac:learn", steps, seed, episodes)
                found.setdefault("rl-tools, env in Python", []).append(result)
                alone.append(
                    peer.call("bench.peers.rltools_sac:seconds_without_an_env", steps, seed)
                )
    medians = [statistics.median(seconds for seconds, _ in runs) for runs in found.values()]
    for name, runs in found.items():
        seconds, scores = zip(*runs, strict=True)
        reached = [score >= PENDULUM_RETURN for score in scores]
        row = [name, extremes(scores), seeds_reaching(reached), times(seconds)]
        if peer and name in ours:
            ratio = statistics.median(alone) if ours[name] else medians[-1]
            ratio /= statistics.median(seconds)
            row += [lead(ratio), verdict("faster", ratio > 1 and reliable(reached))]
        yield row
    yield ["rl-tools, an env that does nothing", "", "", times(alone) if peer else ABSENT]


def buffer_bytes(env: str, algo: str, size: int) -> int:
    """How much a process grows while random play fills a buffer, once over."""
    sizes: list[int] = []
    work = {"buffer_size": size, "total_timesteps": size, "learning_starts": size, "num_envs": 8}
    work |= {"eval_episodes": 0, "out": False, "backend": "serial"}
    puffer.train(env, algo=algo, callbacks=lambda _: sizes.append(resident_bytes()), **work)
    first_share = 1 / len(sizes)  # was filled before the first measure
    return round((sizes[-1] - sizes[0]) / (1 - first_share))


def buffers(effort: Effort) -> Iterator[list[str]]:
    for env, algo, size, most, packages in [
        ("Hopper-v5", "sac", 1_000_000, 120, ("mujoco", "imageio")),
        ("ALE/Breakout-v5", "dqn", 100_000, 800, ("ale-py", "opencv-python-headless", "torch")),
    ]:
        size = effort.pick(size, 2000)
        what = f"A buffer of {short(size)} steps of {env}"
        if not present(*packages):
            yield [what, ABSENT]
            continue
        with Remote() as process:
            grown = process.call(f"{__name__}:buffer_bytes", env, algo, size) / 1e6
        yield [what, f"{number(grown)} MB", verdict(f"under {most} MB", grown < most)]


def saving(effort: Effort) -> list[str]:
    """The hard case: the buffer fills in seconds, and a checkpoint is due at every update."""
    spent, write = [], ReplayWriter.write

    def timed(*arguments: Any, **keywords: Any) -> None:
        began = time.perf_counter()
        write(*arguments, **keywords)
        spent.append(time.perf_counter() - began)

    work = step_for_step("sac", 64, 256) | {"num_envs": 64, "checkpoint_interval": 20}
    with mock.patch.object(ReplayWriter, "write", timed):
        run, seconds = effort.train("pendulum", 0, **work | {"total_timesteps": 5_000_000})
    size, share = (run.folder / "replay.npz").stat().st_size / 1e6, sum(spent) / seconds
    what = f"Writing a buffer of {number(size)} MB, in a run of {number(seconds)} s"
    return [what, f"{share:.1%}, in {len(spent)} writes", verdict("under 3%", share < 0.03)]


def measure(effort: Effort) -> Block:
    head = ["Gradient steps/s", "Network, minibatch", "Env compiled", "Env in Python"]
    speeds = [gradient_steps(algo, size, effort) for size in TARGETS for algo in ENVS]
    race = [f"SAC on Pendulum-v1, to {PENDULUM_RETURN}", "Returns", "Seeds that reach it"]
    tables = [
        table([*head, "Stable-Baselines3", "Ours over it", "Target"], speeds),
        table([*race, "Seconds", "Our lead", "Target"], pendulum(effort)),
        table(["Measure", "Result", "Target"], [*buffers(effort), saving(effort)]),
    ]
    return Block("\n\n".join(tables))
