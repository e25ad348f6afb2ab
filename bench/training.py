"""Times `puffer.train` in short turns."""

import time
from dataclasses import asdict
from typing import Any

import puffer
from puffer.config.ppo import PpoConfig
from puffer.config.settings import Config
from puffer.core.vec_env import engine_of
from puffer.training.building import build_trainer
from puffer.vector.measure import Stepper, Timer


def untuned(policy: dict[str, Any], **settings: Any) -> dict[str, Any]:
    """Arguments of `train` with defaults for all the rest, so that an env's tuning has no say."""
    defaults = asdict(PpoConfig(device="cpu"))
    del defaults["seed"], defaults["eval_episodes"]
    return defaults | {"policy": Config().as_layer()["policy"] | policy} | settings


def one_pass(hidden_size: int = 64, **changes: Any) -> dict[str, Any]:
    """The work that trainers are compared on."""
    network = {"hidden_size": hidden_size, "activation": "relu", "separate_value": False}
    sizes = {"num_envs": 1024, "horizon": 16, "minibatch_size": 1024, "update_epochs": 1}
    losses = {"gae_lambda": 0.98, "clip_coef": 0.15, "ent_coef": 0.01, "vf_coef": 4.0}
    return untuned(network, learning_rate=0.003, **sizes | losses | changes)


def training_timer(env: Any, **settings: Any) -> Timer:
    """Each turn is a new run, timed by the clock from the end of its first update."""
    settings |= {"total_timesteps": 10**12, "eval_episodes": 0, "out": False}

    def timed(seconds: float) -> float:
        marks: list[tuple[float, int]] = []

        def watch(progress: Any) -> bool:
            marks.append((time.perf_counter(), progress.steps))
            return marks[-1][0] - marks[0][0] > seconds

        puffer.train(env, callbacks=watch, **settings)
        (began, first), (ended, last) = marks[0], marks[-1]
        return (last - first) / (ended - began)

    return timed


def iterations(threads: int) -> Stepper:
    """What takes one rollout and update of `one_pass` on `cartpole`, in a run that never ends."""
    work = one_pass(threads=threads)
    engine = engine_of(puffer.make("cartpole", work.pop("num_envs"), copy=False))
    config = Config().updated({"policy": work.pop("policy"), "train": work})
    trainer = build_trainer(engine, config)[0]
    return lambda: trainer.iterate(0.0).stats.steps
