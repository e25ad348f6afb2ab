"""Env and training speed, and a profile. A graph that falls back is an error.

On "cpu" it rehearses the same calls at small sizes.
"""

import sys
import time
import traceback
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

import puffer
from puffer.rollout.torch.gpu import Graphs, GraphWarning

WARM_UP_UPDATES = 4  # until every graph has been captured
MLP = {"hidden_size": 64, "activation": "relu", "separate_value": False}
ENDLESS = {"total_timesteps": 10**12, "update_epochs": 1, "eval_episodes": 0, "out": False}


def env_speed(device: str, num_envs: int, calls: int = 50) -> str:
    with puffer.make("cartpole", num_envs, device=device, copy=False) as envs:
        envs.reset(seed=0)
        actions = torch.randint(2, (32, num_envs), dtype=torch.int32, device=device)

        def steps() -> None:
            for action in actions:
                envs.step(action)

        def seconds_for(count: int) -> float:
            began = time.perf_counter()
            for _ in range(count):
                graphs.run("the envs' steps", steps)
            float(envs.rewards[0])  # it waits for the GPU
            return time.perf_counter() - began

        graphs = Graphs(actions.device)
        seconds_for(WARM_UP_UPDATES)
        rate = calls * actions.numel() / seconds_for(calls)
    return f"{rate / 1e9:.2f}B env steps/s (target 5B on an H100)"


def training_speed(env: str, seconds: float, **settings: Any) -> str:
    history = []

    def watch(progress: Any) -> bool:
        if progress.updates >= WARM_UP_UPDATES:
            history.append(progress)
        return len(history) > 1 and progress.seconds - history[0].seconds > seconds

    puffer.train(env, callbacks=watch, **ENDLESS | settings)
    rate = (history[-1].steps - history[0].steps) / (history[-1].seconds - history[0].seconds)
    return f"{rate / 1e6:.3g}M steps/s"


def profile(**settings: Any) -> str:
    """Of one rollout and its update, once they are graphs."""
    profiler = torch.profiler.profile(activities=torch.profiler.supported_activities())

    def watch(progress: Any) -> bool:
        if progress.updates == WARM_UP_UPDATES:
            profiler.start()
        elif progress.updates > WARM_UP_UPDATES:
            profiler.stop()
        return progress.updates > WARM_UP_UPDATES

    puffer.train("cartpole", callbacks=watch, **ENDLESS | settings)
    order = "self_cpu_time_total" if settings["device"] == "cpu" else "self_device_time_total"
    return "\n" + profiler.key_averages().table(order, 30, max_name_column_width=90)


def time_to_target(**settings: Any) -> str:
    run = puffer.train("cartpole", out=False, **settings)
    reached = f"return {run.eval_return:.0f} (target {run.target_return:g})"
    return f"{reached} in {run.seconds:.2f} s, graph capture included"


def measures(device: str) -> dict[str, Callable[[], str]]:
    """The most telling first, in case time runs out."""
    many, width, seconds = (2**20, 65_536, 3) if device == "cuda" else (2**12, 256, 0.2)
    where = {"device": device, "learner": "torch"}
    wide = where | {"num_envs": width, "horizon": 32, "minibatch_size": width, "policy": MLP}
    speed = partial(training_speed, "cartpole", seconds, **wide)
    on_host = {"num_envs": 256, "horizon": 32, "minibatch_size": 2048, "compile": False}
    return {
        f"cartpole, {many:,} envs": partial(env_speed, device, many),
        "Training it, MLP (target 20M on an H100)": speed,
        "A profile of that": partial(profile, **wide),
        "MLP in bfloat16": partial(speed, precision="bfloat16"),
        "MLP with Muon": partial(speed, optimizer="muon"),
        "LSTM": partial(speed, policy=MLP | {"core": "lstm"}),
        "MinGRU": partial(speed, policy=MLP | {"core": "mingru"}),
        "CartPole-v1 in Python": partial(training_speed, "CartPole-v1", seconds, **where | on_host),
        "cartpole's tuned run": partial(time_to_target, **where),
    }


def main(device: str) -> int:
    warnings.simplefilter("error", GraphWarning)
    failures = 0
    for label, measure in measures(device).items():
        try:
            print(f"{label}: {measure()}")
        except Exception:
            failures += 1
            print(f"{label}: failed\n{traceback.format_exc()}")
    return min(failures, 1)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
