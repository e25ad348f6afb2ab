"""Env and training speed on a GPU. bench/gpu.sh runs it. A graph that falls back is an error."""

import time
import warnings
from typing import Any

import torch

import puffer
from puffer.core.vec_env import engine_of
from puffer.rollout.torch.gpu import CudaGraph, GraphWarning

WARM_UP_UPDATES = 4  # until every graph has been captured
MLP = {"hidden_size": 64, "activation": "relu", "separate_value": False}


def env_speed(name: str, num_envs: int, calls: int = 50) -> float:
    with puffer.make(name, num_envs, device="cuda", copy=False) as envs:
        envs.reset(seed=0)
        device = envs.actions.device
        choices = int(envs.single_action_space.n)
        actions = torch.randint(choices, (32, envs.num_agents), dtype=torch.int32, device=device)

        def steps() -> None:
            for action in actions:
                envs.step(action)

        play = CudaGraph("the envs' steps", steps, device)
        for _ in range(WARM_UP_UPDATES):
            play()
        engine_of(envs).synchronize()  # it waits for the GPU
        began = time.perf_counter()
        for _ in range(calls):
            play()
        engine_of(envs).synchronize()
        return calls * actions.numel() / (time.perf_counter() - began)


def training_speed(env: str, seconds: float = 5, **settings: object) -> float:
    history = []

    def watch(progress: Any) -> bool:
        if progress.updates >= WARM_UP_UPDATES:
            history.append(progress)
        return len(history) > 1 and progress.seconds - history[0].seconds > seconds

    endless = {"total_timesteps": 10**12, "update_epochs": 1, "eval_episodes": 0, "out": False}
    puffer.train(env, device="cuda", callbacks=watch, **endless | settings)
    return (history[-1].steps - history[0].steps) / (history[-1].seconds - history[0].seconds)


def main() -> None:
    warnings.simplefilter("error", GraphWarning)
    rate = env_speed("cartpole", 2**20)
    print(f"cartpole, 1M envs: {rate / 1e9:.2f}B env steps/s (target 5B on an H100)")
    wide = {"num_envs": 65_536, "horizon": 32, "minibatch_size": 65_536}
    for label, settings in {
        "MLP (target 20M on an H100)": {"policy": MLP},
        "MLP in bfloat16": {"policy": MLP, "precision": "bfloat16"},
        "MLP with Muon": {"policy": MLP, "optimizer": "muon"},
        "LSTM": {"policy": MLP | {"core": "lstm"}},
        "MinGRU": {"policy": MLP | {"core": "mingru"}},
    }.items():
        rate = training_speed("cartpole", **wide, **settings)
        print(f"training cartpole, {label}: {rate / 1e6:.1f}M steps/s")
    rate = training_speed("CartPole-v1", num_envs=256, horizon=32, minibatch_size=2048)
    print(f"training CartPole-v1, envs on the CPU: {rate / 1e3:.0f}k steps/s")
    run = puffer.train("cartpole", device="cuda", out=False)
    print(
        f"cartpole's tuned run: return {run.eval_return:.0f} (target {run.target_return:g}) "
        f"in {run.seconds:.2f} s, graph capture included"
    )


if __name__ == "__main__":
    main()
