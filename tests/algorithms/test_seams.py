"""A new algorithm and a new wrapper, each added with no edit to the package."""

import time
from dataclasses import dataclass, field

import numpy as np
import pytest
import torch
from learners import weights_of
from rich.console import Console
from torch_runs import assert_same_tensors

import puffer
from puffer.algorithms import ALGORITHMS
from puffer.algorithms.base import Iteration
from puffer.config.settings import ALGORITHM_SETTINGS, Config
from puffer.config.train import TrainConfig, setting
from puffer.core.vec_env import VecEnv, engine_of
from puffer.core.wrapper import Wrapper
from puffer.policy.model import NumpyModel
from puffer.policy.torch.distribution import ActionDistribution, DistributionFamily
from puffer.policy.torch.inputs import ObservationEncoder
from puffer.policy.torch.model import build_network, load_weights
from puffer.policy.torch.optimizer import FlatOptimizer
from puffer.reporting import dashboard
from puffer.reporting.view import View
from puffer.rollout.torch.collectors import torch_collector
from puffer.runs import metrics
from puffer.training import session

CPU = torch.device("cpu")


@dataclass(frozen=True)
class ReinforceConfig(TrainConfig):
    algo: str = setting("reinforce", "the algorithm")
    rollout_steps: int = setting(64, "steps of each env between updates", low=1)


@dataclass(frozen=True)
class Rates:
    learning_rate: float


@dataclass(frozen=True)
class Losses:
    reinforce_loss: float = field(metadata={"label": "REINFORCE loss"})
    return_to_go: float = field(metadata={"label": "return to go"})


class Sampler:
    """The behaviour: an MLP with no memory, for one discrete action."""

    def __init__(self, plan):
        self._encoder = ObservationEncoder(plan.spaces, "flat", CPU)
        self.network = build_network(self._encoder, plan.net, None, plan.train.seed)
        self._family = DistributionFamily(plan.spaces, self.network.log_std)
        self.generator = torch.Generator()

    def distribution(self, obs):
        logits, _, _ = self.network(self._encoder.decode(obs), torch.zeros(len(obs), 0))
        return ActionDistribution(self._family, logits, None)

    def act(self, rows, obs, legal):
        noise = torch.empty(len(obs), self._family.logits)
        self._family.fill_noise(noise, self.generator)
        return self.distribution(obs).sample(noise)["choices"], {}

    def reset(self, rows):
        pass


class Trajectories:
    """The buffer, for envs that all act at every step. Nothing is bootstrapped."""

    def __init__(self, steps, rows, spaces):
        self.obs = torch.zeros(steps + 1, rows, *spaces.observation_shape)
        self.actions = torch.zeros(steps + 1, rows, 1, dtype=torch.int64)
        self._rewards = torch.zeros(steps + 1, rows)
        self._closed = torch.zeros(steps + 1, rows, dtype=torch.bool)

    def open(self, rows, obs, actions, extras):
        self.obs[rows.place], self.actions[rows.place] = obs, actions
        self._rewards[rows.place], self._closed[rows.place] = 0.0, False

    def reward(self, rows, rewards):
        self._rewards[rows.place] += rewards

    def close(self, rows, next_obs, ending):
        self._closed[rows.place] |= rows.mask

    def returns(self, gamma):
        """Each action's discounted rewards up to its episode's or its rollout's end."""
        returns = self._rewards.clone()
        for slot in reversed(range(1, len(returns) - 1)):
            returns[slot] += gamma * returns[slot + 1] * ~self._closed[slot]
        return returns[1:]


class Reinforce:
    """The algorithm: one step along the policy gradient after each rollout."""

    threads, replay = 1, None
    gradient_steps = property(lambda self: self._optimizer.steps.item())

    def __init__(self, plan, engine):
        self._plan, self._train = plan, plan.train
        self._collector = torch_collector(engine, CPU, plan.ranks)
        self._sampler = Sampler(plan)
        self._buffer = Trajectories(plan.train.rollout_steps, engine.batch.num_rows, plan.spaces)
        self._optimizer = FlatOptimizer(self._sampler.network, plan.train)
        self._optimizer.learning_rate.fill_(plan.train.learning_rate)

    def iterate(self, done):
        train, buffer, began = self._train, self._buffer, time.perf_counter()
        self._sampler.generator.manual_seed(train.seed + self._optimizer.steps.item())
        stats = self._collector.collect(self._sampler, buffer, train.rollout_steps)
        collected = time.perf_counter()

        returns = buffer.returns(train.gamma)
        advantages = returns - returns.mean(1, keepdim=True)  # the other envs are the baseline
        distribution = self._sampler.distribution(buffer.obs[1:].flatten(0, 1))
        log_prob = distribution.log_prob({"choices": buffer.actions[1:].flatten(0, 1)})
        loss = -(log_prob * advantages.flatten()).mean()
        self._optimizer.backward(loss)
        self._optimizer.step()

        rates, losses = Rates(train.learning_rate), Losses(loss.item(), returns.mean().item())
        return Iteration(stats, rates, losses, collected - began, time.perf_counter() - collected)

    def model(self):
        weights = {k: v.numpy().copy() for k, v in self._sampler.network.state_dict().items()}
        return NumpyModel(self._plan.net, self._plan.spaces, weights, None)

    def load_model(self, model):
        load_weights(self._sampler.network, model.weights)

    def state(self):
        names = "moment1", "moment2", "steps"
        return {name: getattr(self._optimizer, name).numpy().copy() for name in names}

    def load_state(self, state, same_envs):
        self._optimizer.moment1.copy_(torch.tensor(state["moment1"]))
        self._optimizer.moment2.copy_(torch.tensor(state["moment2"]))
        self._optimizer.set_steps(state["steps"].item())


@pytest.fixture
def reinforce(monkeypatch):
    """Its settings, once it has its entry in each of the two tables."""
    monkeypatch.setitem(ALGORITHM_SETTINGS, "reinforce", ReinforceConfig)
    monkeypatch.setitem(ALGORITHMS, "reinforce", {"torch": f"{__name__}:Reinforce"})
    train = {"total_timesteps": 80_000, "learning_rate": 0.02, "device": "cpu", "eval_episodes": 20}
    layer = {"train": train, "policy": {"hidden_size": 16}, "vec": {"num_envs": 64}}
    return Config(ReinforceConfig()).updated(layer)


def test_a_new_algorithm_learns_and_is_logged_shown_and_saved(reinforce, tmp_path):
    seen = []
    run = session.run("cartpole", reinforce, tmp_path, [seen.append])
    assert run.eval_return > 150  # random play scores 22
    assert seen[-1].steps == 64 * 64 * len(seen) and seen[-1].episode_return > 60

    row = metrics.read(tmp_path / "metrics.csv")[-1]
    assert float(row["return_to_go"]) == pytest.approx(seen[-1].losses.return_to_go, rel=1e-4)
    assert "reinforce_loss" in row and "clip_coef" not in row and "policy_loss" not in row

    console = Console(width=100, height=40)
    with console.capture() as shown:
        console.print(dashboard.panel("cartpole", View(seen[-1]), console))
    assert "REINFORCE loss" in shown.get() and "value loss" not in shown.get()

    loaded = puffer.load(tmp_path)
    assert_same_tensors(weights_of(loaded), weights_of(run.policy))
    assert puffer.evaluate(loaded, "cartpole", 20).mean_return > 150


def test_a_new_algorithm_resumes_exactly(reinforce, tmp_path):
    config = reinforce.updated({"train": {"rollout_steps": 8, "total_timesteps": 2048}})
    whole = session.run("cartpole", config, out=False)
    half = session.run("cartpole", config, tmp_path, [lambda progress: progress.updates == 2])
    resumed = puffer.train(resume=tmp_path)
    assert (half.steps, resumed.steps) == (1024, 2048)
    assert_same_tensors(weights_of(resumed.policy), weights_of(whole.policy))


class ScaledRewards(Wrapper):
    """The learner sees each reward times `factor`. Episodes' returns stay the env's own."""

    def __init__(self, inner, factor):
        super().__init__(inner, inner.batch.overlay(rewards=np.zeros_like(inner.batch.rewards)))
        self._factor = factor

    def after_step(self, rows):
        self.batch.rewards[rows] = self._factor * self.inner.batch.rewards[rows]


@pytest.mark.parametrize("learner", ["native", "torch"])
@pytest.mark.parametrize(("factor", "shortest", "longest"), [(1, 50, 500), (-1, 0, 13)])
def test_ppo_trains_on_a_wrappers_rewards(learner, factor, shortest, longest):
    """Paid for each step, it balances the pole. Fined for each, it drops the pole at once."""
    seen, settings = [], {"horizon": 32, "minibatch_size": 512, "update_epochs": 2, "threads": 1}
    settings |= {"total_timesteps": 30_000, "device": "cpu", "eval_episodes": 0, "out": False}
    with puffer.make("cartpole", 64) as envs:
        wrapped = VecEnv(ScaledRewards(engine_of(envs), factor), seed=0, copy=False)
        run = puffer.train(wrapped, learner=learner, callbacks=seen.append, **settings)
    assert run.learner == learner
    assert shortest < seen[-1].episode_length < longest  # random play lasts 22 steps
    assert seen[-1].episode_return == pytest.approx(seen[-1].episode_length)
