"""A section measures one thing and returns its block of the page. Each has a module of its name."""

import contextlib
import datetime
import importlib
import tempfile
from dataclasses import replace
from importlib.metadata import version
from typing import NamedTuple

from bench import hardware
from bench.effort import Effort
from bench.peers import install
from bench.report.page import Block


class Section(NamedTuple):
    help: str
    default: bool = True


SECTIONS = {
    "ocean": Section("Ocean's steps/s, beside Gymnasium, EnvPool and gymnax"),
    "jax_envs": Section("craft and go, beside Craftax-Classic and pgx", default=False),
    "threads": Section("two threads against one, from 1,024 to 102,400 envs"),
    "compiled": Section("compiled Python envs, beside a plain loop and EnvPool"),
    "suites": Section("compiled MiniGrid, PettingZoo and MuJoCo, beside a plain loop and EnvPool"),
    "wrapped": Section("Python envs on each backend, beside Gymnasium and EnvPool"),
    "emulation": Section('the cost of flattening, and how well backend="auto" chooses'),
    "rollouts": Section(
        "collecting in workers beside two plain loops, overlap, and auto under load"
    ),
    "learner": Section("the native learner, beside the core's peak and the torch learner"),
    "trainers": Section("training steps/s, beside JAX and Stable-Baselines3"),
    "off_policy": Section("DQN, SAC and TD3 beside Stable-Baselines3 and rl-tools; their buffers"),
    "commands": Section("start-up, what logging costs, and a sweep's trials a minute"),
    "race": Section("time to score on CartPole and Pendulum, beside JAX and Stable-Baselines3"),
    "scores": Section("time to score on Ocean's other envs"),
    "selfplay": Section("time to score on connect4 and tictactoe"),
    "research": Section("time to score on Ocean's six harder envs", default=False),
    "wrapped_scores": Section("learning MuJoCo, MiniGrid and MPE envs", default=False),
    "lander": Section("time to score on LunarLander, beside Stable-Baselines3", default=False),
    "algorithms": Section("time to score with DQN, A2C, SAC, TD3, DDPG and HER", default=False),
    "cheetah": Section("SAC and TD3 on HalfCheetah, in half an hour", default=False),
    "extending": Section("wrappers, fine-tuning, teams and the native MinGRU", default=False),
    "torch_scores": Section("what the torch learner and its cores learn", default=False),
    "atari": Section("training speed and memory on Breakout's frames", default=False),
    "cluster": Section("the Ray backend, in a network namespace", default=False),
    "memory": Section("growth over a million env steps, and a billion of training", default=False),
    "kills": Section("resuming after 50 SIGKILLs", default=False),
}


def measure(name: str, effort: Effort) -> Block:
    """Run a section in a scratch folder, and note under its figures where they come from."""
    section = importlib.import_module(f"{__name__}.{name}")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        block = section.measure(effort)
    packages = {package: version(package) for package in ("numpy", "gymnasium")} | install.asked
    versions = ", ".join(f"{package} {found or 'absent'}" for package, found in packages.items())
    command = f"bench/run {name}{' --quick' if effort.quick else ''}"
    source = f"`{command}`, {datetime.date.today()}: {hardware.describe()}, {versions}."
    return replace(block, text=f"{block.text}\n\n<sub>{source}</sub>")
