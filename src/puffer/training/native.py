"""The native learner: PPO for MLP policies, in C, on any env."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from puffer.base import VecEnv
from puffer.machine import usable_cores
from puffer.ocean.env import OceanEnv
from puffer.training._native import OPEN, Core
from puffer.training.learning.learner import Losses, Rates, Rollout, diverged, not_finite
from puffer.training.learning.meter import Meter
from puffer.training.policies import mlp
from puffer.training.policies.mlp import Tensors
from puffer.training.policies.normalizer import CLIP, Normalizer, ReturnScale
from puffer.training.policies.policy import Policy
from puffer.training.policies.spaces import PolicySpaces
from puffer.training.settings.config import Config

_SAMPLES_A_THREAD = 128  # of a minibatch; with fewer, threads spend their time exchanging gradients
_CARRIED = ("obs", "actions", "legal", "log_prob", "value", "reward")  # of an open sample


class NativeLearner:
    name = "native"
    device = "cpu"

    def __init__(self, envs: VecEnv, config: Config) -> None:
        train = config.train
        self._envs, self._config = envs, config
        self._spaces = spaces = PolicySpaces.of(envs)
        self.threads = train.threads or max(
            1, min(usable_cores(), train.minibatch_size // _SAMPLES_A_THREAD)
        )
        # C reads float32 and byte observations in place; others it reads from encoded copies.
        self._encodes = not (spaces.is_numeric and spaces.observation_dtype in ("float32", "uint8"))
        self._batch: Any = envs._batch
        if self._encodes:
            self._batch = SimpleNamespace(**{"action_masks": None} | vars(envs._batch))
            for name in ("observations", "final_observations"):
                setattr(self._batch, name, np.zeros((envs.num_agents, spaces.features), np.float32))
        self._ocean = envs if isinstance(envs, OceanEnv) else None
        self._core = Core(self._batch, self._ocean, spaces, config.policy, train, self.threads)
        self._assign("weights", mlp.initial_weights(spaces, config.policy, train.seed))
        self._return_scale = ReturnScale()
        self._steps = 0

        self._meter = Meter(envs)
        envs.async_reset(train.seed)
        self._receive()
        self._meter.take()  # the reset is no part of a rollout
        live = self._rows[self._batch.masks[self._rows]]
        first = spaces.encode(envs.observations[live])
        self._set_normalizer(Normalizer.guess(first) if train.normalize_observations else None)

    def collect(self) -> Rollout:
        core, envs = self._core, self._envs
        core.begin()
        if self._ocean:
            envs._require_ready("train")
            core.play()
        else:
            rows_left = self._config.train.horizon * envs.num_agents
            while rows_left > 0:
                rows_left -= len(self._rows)
                actions = core.act(self._rows)
                self._raise_any_fault()
                self._meter.send(actions.reshape(-1, *self._spaces.action_shape))
                self._receive()
            core.bootstrap(self._rows)
        self._raise_any_fault()
        waited, infos = self._meter.take()
        steps, episodes, returns, lengths = core.episodes()
        rollout = Rollout(steps, episodes, returns, lengths, waited + core.env_seconds(), infos)
        self._steps = rollout.steps
        return rollout

    def update(self, rates: Rates) -> Losses:
        core, train = self._core, self._config.train
        reward_scale = train.reward_scale
        if train.normalize_rewards:
            self._return_scale.add(*core.measure_returns(train.gamma))
            reward_scale *= self._return_scale.factor
        unexplained, variance = core.estimate_advantages(
            train.gamma, train.gae_lambda, reward_scale
        )
        for epoch in range(train.update_epochs):
            if not core.train_epoch(train, rates, epoch):
                raise diverged()
        if self._normalizer:
            self._set_normalizer(self._normalizer.including(self._steps, *core.observation_sums()))
        return Losses(*core.take_losses(), 1 - unexplained / variance if variance > 0 else 0.0)  # type: ignore[call-arg]

    def policy(self) -> Policy:
        return Policy(self._spaces, self._config.policy, self._copy("weights"), self._normalizer)

    def state(self) -> Tensors:
        core, samples = self._core, self._core.samples()
        rollouts, adam_steps = core.counters
        used = core.in_use()
        carried = used[samples["next"][used] == OPEN]
        state = {
            "optimizer.steps": np.array([adam_steps]),
            "returns.scale": np.array([self._return_scale.count, self._return_scale.squares]),
            "native.rollouts": np.array([rollouts]),
            "native.discounted": core.discounted.copy(),
        }
        for moment in ("moment1", "moment2"):
            state |= {f"optimizer.{moment}.{k}": v for k, v in self._copy(moment).items()}
        return state | {f"native.open.{k}": samples[k][carried] for k in ("row", *_CARRIED)}

    def restore(self, policy: Policy, state: Tensors, same_envs: bool) -> None:
        core = self._core
        self._assign("weights", policy._weights)
        self._set_normalizer(policy._normalizer)
        for moment in ("moment1", "moment2"):
            self._assign(moment, {k: state[f"optimizer.{moment}.{k}"] for k in policy._weights})
        self._return_scale = ReturnScale(*state["returns.scale"].tolist())
        if same_envs and "native.rollouts" in state:
            core.discounted[:] = state["native.discounted"]
            carried = core.reopen(state["native.open.row"].astype(np.int64))
            for name in _CARRIED:
                core.samples()[name][carried] = state[f"native.open.{name}"]
        steps = state["optimizer.steps"].item()
        core.counters = (
            state["native.rollouts"].item() if "native.rollouts" in state else steps,
            steps,
        )

    def _receive(self) -> None:
        """Take in the envs' next results; `_rows` are then the rows that await actions."""
        envs, batch = self._envs, self._batch
        infos, ids = self._meter.recv()[4:6]
        self._rows = rows = np.ascontiguousarray(ids, np.int64)
        if self._encodes:
            batch.observations[rows] = self._spaces.encode(envs.observations[rows])
            cut = rows[batch.truncations[rows]]
            if len(cut):
                batch.final_observations[cut] = self._spaces.encode(envs.final_observations[cut])
        for info in infos:
            if info.get("worker_restarted"):
                self._core.drop(info["agent_id"])
        self._core.record(rows)

    def _raise_any_fault(self) -> None:
        if fault := self._core.fault():
            raise not_finite(self._envs, *fault)

    def _set_normalizer(self, normalizer: Normalizer | None) -> None:
        self._normalizer = normalizer
        if normalizer:
            self._core.set_normalizer(*normalizer.coefficients(), CLIP)
        else:
            self._core.clear_normalizer()

    def _views(self, array: str) -> Tensors:
        """One of the core's padded flat arrays, as the tensors of `mlp.shapes`."""
        flat = self._core.flat()[array]
        width, pitch, towers, log_std = self._core.layout()
        config, spaces = self._config.policy, self._spaces
        hidden, actions = config.hidden_size, spaces.action_outputs

        def matrix(offset: int, rows: int) -> np.ndarray:
            return flat[offset : offset + rows * pitch].reshape(rows, pitch)[:, :hidden]

        views = {}
        for trunk, (layers, _, _) in zip(mlp.trunks(config), towers, strict=True):
            for layer, offset in enumerate(layers):
                inputs, padded = (hidden, width) if layer else (spaces.features,) * 2
                block = matrix(offset, padded + 1)
                views[f"{trunk}.{layer}.weight"] = block[:inputs].T
                views[f"{trunk}.{layer}.bias"] = block[-1]
        heads = {
            "action_head": (towers[0], 0, actions),
            "value_head": (towers[-1], 0 if config.separate_value else actions, 1),
        }
        for name, ((_, head, bias), first, count) in heads.items():
            views[f"{name}.weight"] = matrix(head + first * pitch, count)
            views[f"{name}.bias"] = flat[bias + first : bias + first + count]
        return views | {"log_std": flat[log_std : log_std + len(spaces.low)]}

    def _copy(self, array: str) -> Tensors:
        return {name: view.copy() for name, view in self._views(array).items()}

    def _assign(self, array: str, tensors: Tensors) -> None:
        for name, view in self._views(array).items():
            view[...] = tensors[name]
