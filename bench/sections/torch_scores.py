"""That the torch learner learns at the settings it is timed with, and that memory pays."""

from typing import Any

import puffer
from bench.effort import Effort
from bench.peers.install import require
from bench.report.cells import at_least, extremes, table
from bench.report.page import Block
from bench.sections.learner import FOR_TORCH
from bench.training import one_pass, untuned

TMAZE = {
    "learner": "torch",
    "num_envs": 256,
    "horizon": 32,
    "minibatch_size": 2048,
    "update_epochs": 2,
    "learning_rate": 0.01,
    "gamma": 0.98,
    "ent_coef": 0.01,
    "total_timesteps": 300_000,
}


def returns(env: str, settings: dict[str, Any], effort: Effort) -> list[float]:
    runs = [effort.train(env, seed, **settings)[0] for seed in effort.seeds(3)]
    return [puffer.evaluate(run.policy, env, 1000).mean_return for run in runs]


def measure(effort: Effort) -> Block:
    require("torch")
    found = returns("cartpole", one_pass(**FOR_TORCH, total_timesteps=3_000_000), effort)
    rows = [["`cartpole`, 3M steps at minibatch 4096", extremes(found), at_least(min(found), 475)]]
    for core, name in {"lstm": "an LSTM", "mingru": "a MinGRU", "none": "no memory"}.items():
        policy = {"core": core, "hidden_size": 32, "num_layers": 1, "separate_value": False}
        found = returns("tmaze", untuned(policy, **TMAZE), effort)
        rows.append([f"`tmaze`, with {name}", extremes(found)])
    return Block(table(["Torch learner", "Returns", "Target"], rows))
