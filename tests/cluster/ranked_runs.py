"""Runs whose results must not depend on how many ranks share them. As a script, it is one rank."""

import json
import sys
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from learners import weights_of
from scripted_envs import Scripted, random_script
from toy_envs import Counter

import puffer
from puffer.cli import main
from puffer.core.vec_env import engine_of
from puffer.policy.policy import model_of
from puffer.policy.torch.distribution import DistributionFamily
from puffer.util.ranks import Ranks

# One minibatch holds the whole rollout, so that the order of shuffling cannot matter.
SETTINGS = {"learner": "torch", "horizon": 16, "minibatch_size": 4096, "update_epochs": 2}
SETTINGS |= {"eval_episodes": 0, "hidden_size": 16, "learning_rate": 0.01, "out": False}


def scripted(live):
    """This rank's rows of a script in which each half of the rows acts with its own chance."""
    script = random_script(200, 8, choices=(3,), live=np.repeat(live, 4))
    for name, array in vars(script).items():
        if isinstance(array, np.ndarray):
            setattr(script, name, array[:, Ranks.current().own(range(8))])
    return puffer.VecEnv(Scripted(script), seed=0, copy=False)


def joined_noise(self, noise, generator, real=DistributionFamily.fill_noise):
    """This rank's rows of the noise that a lone process would have."""
    ranks = Ranks.current()
    joined = noise.repeat(1, ranks.size, 1)
    real(self, joined, torch.Generator().manual_seed(0))
    noise.copy_(joined.chunk(ranks.size, 1)[ranks.rank])


def comparable_runs():
    """For each run: its weights, normaliser and statistics after three updates."""
    short = {"num_envs": 8, "env_kwargs": {"max_steps": 10}, "optimizer": "adam"}
    cases = {
        "ocean": lambda: ("pendulum", short),
        "stacked": lambda: ("pendulum", short | {"frame_stack": 2}),
        "uneven": lambda: (scripted([0.9, 0.3]), {}),
        "one rank idle": lambda: (scripted([0.0, 0.8]), {}),
        "recurrent": lambda: (scripted([0.5, 0.9]), {"core": "lstm", "sequence_length": 8}),
    }
    results = {}
    for name, case in cases.items():
        (env, settings), seen = case(), []
        with mock.patch.object(DistributionFamily, "fill_noise", joined_noise):
            callbacks = [seen.append, lambda progress: progress.updates == 3]
            run = puffer.train(env, **SETTINGS, **settings, callbacks=callbacks)
        last = seen[-1]
        counts = [last.steps, last.episodes, last.episode_return, *vars(last.losses).values()]
        results[name] = {"counts": counts, **_arrays(run.policy)}
    return results


def _arrays(policy):
    arrays = {**weights_of(policy), **model_of(policy).normalizer.tensors()}
    return {name: np.ravel(array).tolist() for name, array in arrays.items()}


class LateMasks(Counter):
    def __init__(self, after):
        super().__init__()
        self.left = after

    def step(self, action):
        self.left -= 1
        return *super().step(action)[:4], {"action_mask": [0, 1]} if self.left < 0 else {}


def one_rank(folder):
    ranks, results = Ranks.current(), comparable_runs()

    envs = scripted([1.0, 0.05])
    settings = SETTINGS | {"minibatch_size": 16, "total_timesteps": 10**6}
    run = puffer.train(envs, **settings, callbacks=lambda now: ranks.rank == 1 and now.updates == 2)
    results["stopped by one"] = {"steps": run.steps, **_arrays(run.policy)}
    results["first actions"] = np.ravel(engine_of(envs).sent[:4]).tolist()

    late = partial(LateMasks, after=20 if ranks.rank == 1 else 10**6)
    run = puffer.train(late, **SETTINGS, num_envs=2, backend="serial", total_timesteps=160)
    results["late masks"] = [run.steps, model_of(run.policy).spaces.has_action_masks]

    flags = ["train", "cartpole", "--json", "--train.eval-episodes", "20"]
    results["statuses"] = [
        main([*flags, "--out", str(folder / "run"), "--train.total-timesteps", "60k"]),
        main([*flags, "--resume", str(folder / "run"), "--train.total-timesteps", "90k"]),
        main([*flags, "--vec.num-envs", "3"]),
        main([*flags, "--learner", "native"]),
        main([*flags, "--seeds", "2"]),
    ]
    (folder / f"rank{ranks.rank}.json").write_text(json.dumps(results))


if __name__ == "__main__":
    one_rank(Path(sys.argv[1]))
