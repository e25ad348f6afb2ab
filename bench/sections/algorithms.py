"""Time to score of every algorithm but PPO, with its tuned settings, in Gymnasium's own envs."""

import sys
from collections.abc import Iterator

import puffer
from bench import ROOT
from bench.effort import Effort
from bench.peers.install import require
from bench.report.cells import extremes, short, table, verdict
from bench.report.page import Block
from bench.scoring import reliable, seeds_reaching, times

NEEDED = {
    "dqn": {"CartPole-v1": 475, "Acrobot-v1": -100, "MountainCar-v0": -110, "LunarLander-v3": 150},
    "a2c": {"CartPole-v1": 475, "Acrobot-v1": -100},
    "sac": {"Pendulum-v1": -180, "LunarLanderContinuous-v3": 200},
    "td3": {"Pendulum-v1": -180},
    "ddpg": {"Pendulum-v1": -180},
}
FLIPPING = {
    "algo": "dqn",
    "total_timesteps": 100_000,
    "num_envs": 8,
    "train_freq": 1,
    "minibatch_size": 64,
    "learning_rate": 0.003,
    "gamma": 0.9,
    "target_update_interval": 200,
    "compile": False,
    "backend": "serial",
}


def scores(algo: str, env: str, effort: Effort) -> list[str]:
    effort.warm_up(env, algo=algo)
    seconds, returns, needed = [], [], NEEDED[algo][env]
    for seed in effort.seeds(5):
        run, took = effort.train(env, seed, algo=algo)
        seconds.append(took)
        played = puffer.evaluate(run.policy, env, effort.pick(100, 1), seed=seed, compile=False)
        returns.append(played.mean_return)
        print(f"{algo}, {env}, seed {seed}: {returns[-1]:.1f} after {took:.2f} s", file=sys.stderr)
    reached = [one >= needed for one in returns]
    cells = [extremes(returns), seeds_reaching(reached), short(run.steps), times(seconds)]
    return [algo.upper(), env, *cells, verdict(f"{needed}", reliable(reached))]


def flipping(effort: Effort) -> Iterator[list[str]]:
    sys.path.append(str(ROOT / "tests"))
    env = "goal_envs:BitFlipping"
    for her in (True, False):
        seconds, rates = [], []
        for seed in effort.seeds(5):
            run, took = effort.train(env, seed, her=her, **FLIPPING)
            seconds.append(took)
            played = puffer.evaluate(run.policy, env, effort.pick(500, 1), seed=seed, compile=False)
            rates.append(played.success_rate)
        reached = [rate >= 0.9 if her else rate < 0.1 for rate in rates]
        cells = [f"{extremes(rates, '{:.0%}'.format)} successes", seeds_reaching(reached)]
        cells += [short(run.steps), times(seconds)]
        target = verdict("90%" if her else "under 10%", reliable(reached))
        yield [f"DQN {'with' if her else 'without'} `her`", "Flipping 15 bits", *cells, target]


def measure(effort: Effort) -> Block:
    require("box2d", "pygame-ce")
    rows = [scores(algo, env, effort) for algo, envs in NEEDED.items() for env in envs]
    head = ["Algorithm", "Env", "Returns", "Seeds that reach it", "Steps", "Seconds", "Target"]
    return Block(table(head, [*rows, *flipping(effort)]))
