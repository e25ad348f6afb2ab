"""The native learner: PPO for MLPs with or without a MinGRU, in C, on any env."""

import time
from functools import partial

import numpy as np

from puffer.algorithms.base import Iteration, Plan, diverged
from puffer.algorithms.ppo.common import Losses, Ppo, Rates, saved_memory, schedule
from puffer.config.ppo import PpoConfig
from puffer.core.engine import Engine
from puffer.native._binding import Optimizer, PpoUpdate, Runtime
from puffer.native.memory import Heap
from puffer.policy.model import Model, NumpyModel
from puffer.policy.net_spec import Tensors
from puffer.policy.normalizer import Normalizer, ReturnScale, reward_scale
from puffer.rollout.collector import RolloutStats
from puffer.rollout.native.buffer import NativeBuffer
from puffer.rollout.native.collector import NativeCollector
from puffer.rollout.native.network import NativeNetwork, assign, behaviour_of
from puffer.rollout.native.taped import TapedCollector
from puffer.util.machine import usable_cores

_SAMPLES_A_THREAD = 128  # of a minibatch; with fewer, threads spend their time exchanging gradients
_MOMENTS = ("moment1", "moment2")


class NativePpo(Ppo):
    def __init__(self, plan: Plan[PpoConfig], engine: Engine) -> None:
        super().__init__(plan.train)
        self._plan, train = plan, plan.train
        samples = min(train.minibatch_size, engine.batch.num_rows * train.horizon)
        self.threads = train.threads or max(1, min(usable_cores(), samples // _SAMPLES_A_THREAD))
        rollout = f"a rollout of {engine.batch.num_rows:,} rows by {train.horizon:,} steps"
        runtime = Runtime(self.threads, Heap(f"{rollout}, with this policy,"))
        self._collector: NativeCollector | TapedCollector
        if plan.rollouts == "local" or train.overlap:
            behaviour, is_local = partial(behaviour_of, plan.net), plan.rollouts == "local"
            self._collector = TapedCollector(
                engine, plan.spaces, runtime, behaviour, train.horizon, is_local
            )
        else:
            self._collector = NativeCollector(engine, plan.spaces, runtime)
        self._network = network = NativeNetwork(plan.net, self._collector.spec)
        self._buffer = NativeBuffer(
            network.behaviour, train.horizon, train.seed, train.sequence_length
        )
        muon = network.matrices if train.optimizer == "muon" else []
        self._optimizer = Optimizer(runtime, network.tensors, muon)
        self._update = PpoUpdate(self._buffer, self._optimizer)
        self._return_scale = ReturnScale()
        self._steps = 0  # of the latest rollout

        assign(network.views(), plan.net.initial_weights(train.seed))
        if train.normalize_observations:
            network.set_normalizer(Normalizer.guess(self._collector.waiting_features()))

    @property
    def gradient_steps(self) -> int:
        return self._optimizer.steps

    def iterate(self, done: float) -> Iteration:
        """With `overlap`, the next rollout is played during the update."""
        collector, train = self._collector, self._train
        if not train.overlap:
            return super().iterate(done)
        assert isinstance(collector, TapedCollector)
        began, rates, stats = time.perf_counter(), schedule(train, done), self.collect()

        def timed_update() -> tuple[Losses, float]:
            start = time.perf_counter()
            return self.update(rates), time.perf_counter() - start

        if round(done * train.total_timesteps) + stats.steps < train.total_timesteps:
            behaviour = self._network.behaviour
            losses, learning = collector.play_ahead(behaviour, self._buffer, timed_update)
        else:
            losses, learning = timed_update()
        return Iteration(stats, rates, losses, time.perf_counter() - began - learning, learning)

    def collect(self) -> RolloutStats:
        stats = self._collector.collect(self._network.behaviour, self._buffer, self._train.horizon)
        self._steps = stats.steps
        return stats

    def update(self, rates: Rates) -> Losses:
        buffer, train = self._buffer, self._train
        if train.normalize_rewards:
            self._return_scale.add(*buffer.measure_returns(train.gamma))
        scale = reward_scale(train, self._return_scale)
        unexplained, variance = buffer.estimate_advantages(
            train.gamma, train.gae_lambda, scale, train.standardises_advantages
        )
        for epoch in range(train.update_epochs):
            self._train_epoch(epoch, rates)
        if normalizer := self._network.normalizer:
            sums = buffer.observation_sums()
            self._network.set_normalizer(normalizer.including(self._steps, *sums))
        explained = 1 - unexplained / variance if variance > 0 else 0.0
        return Losses(*self._update.take_losses(), explained)

    def model(self) -> Model:
        weights = {name: view.copy() for name, view in self._network.views().items()}
        parts = self._plan.net, self._plan.spaces, weights, self._network.normalizer
        return NumpyModel(*parts, reward_scale=reward_scale(self._train, self._return_scale))

    def load_model(self, model: Model) -> None:
        self._network.load(model)

    def state(self) -> Tensors:
        state = {
            "optimizer.steps": np.array([self._optimizer.steps]),
            "returns.scale": np.array([self._return_scale.count, self._return_scale.squares]),
            "native.rollouts": np.array([self._buffer.rollouts]),
        }
        state |= {name: view.copy() for name, view in self._moments().items()}
        if self._plan.net.has_core:
            state["native.state"] = self._network.behaviour.states.copy()
        if isinstance(self._collector, TapedCollector) and self._collector.is_ahead:
            return state  # the envs have moved on from the open transitions
        return state | {f"native.{name}": array for name, array in self._buffer.carried().items()}

    def load_state(self, state: Tensors, same_envs: bool) -> None:
        assign(self._moments(), state)
        self._optimizer.steps = state["optimizer.steps"].item()
        self._return_scale = ReturnScale(*state["returns.scale"].tolist())
        if same_envs and "native.discounted" in state:
            self._buffer.load_carried({k.removeprefix("native."): v for k, v in state.items()})
        if same_envs and self._plan.net.has_core:
            self._network.behaviour.states[:] = saved_memory(state)
        # The torch learner counts no rollouts. Its steps keep the resumed run's noise new.
        self._buffer.rollouts = state.get("native.rollouts", state["optimizer.steps"]).item()

    def _train_epoch(self, epoch: int, rates: Rates) -> None:
        train = self._train
        finite = self._update.train_epoch(
            epoch,
            learning_rate=rates.learning_rate,
            beta1=train.adam_beta1,
            beta2=train.adam_beta2,
            epsilon=train.adam_eps,
            max_grad_norm=train.max_grad_norm,
            clip_coef=rates.clip_coef,
            ent_coef=rates.ent_coef,
            vf_coef=train.vf_coef,
            minibatch_size=train.minibatch_size,
        )
        if not finite:
            raise diverged()

    def _optimizer_views(self, array: str) -> Tensors:
        return self._network.views(lambda tensor: self._optimizer.arrays(tensor)[array])

    def _moments(self) -> Tensors:
        """Views, by their names in the state."""
        return {
            f"optimizer.{moment}.{name}": view
            for moment in _MOMENTS
            for name, view in self._optimizer_views(moment).items()
        }
