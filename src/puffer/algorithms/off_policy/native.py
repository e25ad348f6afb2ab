"""The native learner for DQN, TD3, DDPG and SAC. With envs in C, a whole iteration stays there."""

import math
from typing import Any

import numpy as np

from puffer.algorithms.base import Plan, diverged
from puffer.algorithms.off_policy.common import OffPolicy, epsilon_steps, target_entropy
from puffer.config.off_policy import DqnConfig, OffPolicyConfig, SacConfig, Td3Config
from puffer.core.engine import Engine
from puffer.native._binding import OffPolicyAgent, Optimizer, Runtime, Tensor
from puffer.native.memory import Heap
from puffer.policy.model import Model, NumpyModel
from puffer.policy.normalizer import CLIP, Normalizer
from puffer.rollout.collector import RolloutStats
from puffer.rollout.native.network import NativeMlps, assign
from puffer.util.machine import usable_cores

_TILE = 64  # samples; a thread takes whole tiles
_WORK_A_THREAD = 2**20  # the policy's weights times the samples in a minibatch


class NativeOffPolicy(OffPolicy[OffPolicyConfig]):
    def __init__(self, plan: Plan[OffPolicyConfig], engine: Engine) -> None:
        super().__init__(plan, engine)
        train = plan.train
        work = sum(map(math.prod, plan.net.shapes().values())) * train.minibatch_size
        most = min(usable_cores(), -(-train.minibatch_size // _TILE), work // _WORK_A_THREAD)
        self.threads = train.threads or max(most, 1)
        runtime = Runtime(self.threads, Heap("these networks and their minibatch"))

        specs = {"policy": plan.net}
        if critics := getattr(train, "critics", 0):
            specs["critics"] = plan.net.critics(critics)
        self._online = {name: NativeMlps(net, runtime) for name, net in specs.items()}
        self._targets = {
            name: NativeMlps(net, runtime)
            for name, net in specs.items()
            if name == "critics" or not isinstance(train, SacConfig)
        }
        for index, (name, net) in enumerate(specs.items()):
            weights = net.initial_weights(train.seed + index * 2**63)
            for copy in filter(None, [self._online[name], self._targets.get(name)]):
                assign(copy.views(), weights)

        networks = [mlp for each in self._online.values() for mlp in each.mlps.values()]
        targets = [mlp for each in self._targets.values() for mlp in each.mlps.values()]
        self.agent = OffPolicyAgent(
            "td3" if isinstance(train, Td3Config) else train.algo,
            self.replay,
            networks,
            [*[None] * (len(networks) - len(targets)), *targets],
            train.minibatch_size,
        )
        self._temperature = self.agent.log_temperature()
        self._temperature.weights[0] = math.log(getattr(train, "ent_coef", None) or 1)
        self._optimizers = {
            name: Optimizer(
                runtime,
                each.tensors + [self._temperature] * (name == "policy"),
                each.matrices if train.optimizer == "muon" else [],
            )
            for name, each in self._online.items()
        }
        if train.normalize_observations:
            self.set_normalizer(Normalizer.guess(self.collector.waiting_features()))

    @property
    def gradient_steps(self) -> int:
        return self.agent.counters[0]

    @gradient_steps.setter
    def gradient_steps(self, count: int) -> None:
        self.agent.counters = count, self.target_steps

    @property
    def target_steps(self) -> int:
        return self.agent.counters[1]

    @target_steps.setter
    def target_steps(self, count: int) -> None:
        self.agent.counters = self.gradient_steps, count

    def play(self, rounds: int, rate: float) -> tuple[RolloutStats, dict[str, float], float]:
        self.prepare(rate)
        stats = self.collector.collect(self.agent, self.replay, rounds * self.train.train_freq)
        return stats, *self.take_report()

    def prepare(self, rate: float) -> None:
        optimizers = self._optimizers
        self.agent.prepare(self._settings(rate), optimizers["policy"], optimizers.get("critics"))

    def take_report(self) -> tuple[dict[str, float], float]:
        if self.agent.has_diverged:
            raise diverged()
        sums, seconds = self.agent.take_report()
        means = {"temperature": math.exp(min(self._temperature.weights[0], 87))}
        for samples, names in ("q", ("q_loss", "q_value")), ("actor", ("actor_loss", "entropy")):
            if count := sums[f"{samples}_samples"]:
                means |= {name: sums[name] / count for name in names}
        return means, seconds

    def model(self) -> Model:
        weights = {name: view.copy() for name, view in self._online["policy"].views().items()}
        weights["log_std"] = np.zeros(0, np.float32)
        parts = self.plan.net, self.plan.spaces, weights, self.normalizer
        return NumpyModel(*parts, reward_scale=self.train.reward_scale)

    def load_model(self, model: Model) -> None:
        assign(self._online["policy"].views(), model.weights)
        self.set_normalizer(model.normalizer)

    def set_normalizer(self, normalizer: Normalizer | None) -> None:
        self.normalizer = normalizer
        if normalizer:
            self.agent.set_normalizer(*normalizer.coefficients, CLIP)

    def take_feature_sums(self) -> np.ndarray:
        return self.agent.take_observation_sums()

    def tensors(self) -> dict[str, Any]:
        groups = {f"target.{name}": each.views() for name, each in self._targets.items()}
        if "critics" in self._online:
            groups["critics"] = self._online["critics"].views()
        tensors = {f"{group}.{k}": v for group, views in groups.items() for k, v in views.items()}
        if isinstance(self.train, SacConfig):
            tensors["log_temperature"] = self._temperature.weights[:1]
        for moment in ("moment1", "moment2"):
            tensors |= {f"optimizer.{moment}.{k}": v for k, v in self.arrays(moment).items()}
        return tensors

    def arrays(self, kind: str) -> dict[str, np.ndarray]:
        """The optimizers' "gradient", "moment1" or "moment2" of each trained tensor."""
        found: dict[str, np.ndarray] = {}
        for group, optimizer in self._optimizers.items():

            def array_of(tensor: Tensor, optimizer: Optimizer = optimizer) -> np.ndarray:
                return optimizer.arrays(tensor)[kind]

            found |= {f"{group}.{k}": v for k, v in self._online[group].views(array_of).items()}
            if group == "policy" and isinstance(self.train, SacConfig):
                found["log_temperature"] = array_of(self._temperature)[:1]
        return found

    def fetch(self, tensor: Any) -> np.ndarray:
        return tensor.copy()

    def store(self, tensor: Any, values: np.ndarray) -> None:
        tensor[...] = values

    def optimizer_steps(self) -> np.ndarray:
        return np.array([optimizer.steps for optimizer in self._optimizers.values()])

    def set_optimizer_steps(self, steps: list[int]) -> None:
        for optimizer, count in zip(self._optimizers.values(), steps, strict=True):
            optimizer.steps = count

    def _settings(self, rate: float) -> dict[str, Any]:
        """A pf_off_policy_settings. Those of other algorithms are 0."""
        train = self.train
        settings: dict[str, Any] = {
            "optimizer": {
                "learning_rate": rate,
                "beta1": train.adam_beta1,
                "beta2": train.adam_beta2,
                "epsilon": train.adam_eps,
                "max_grad_norm": train.max_grad_norm,
            },
            "returns": {key: getattr(train, key) for key in ("n_steps", "gamma", "reward_scale")},
            "train_freq": train.train_freq,
            "gradient_steps": train.gradient_steps,
            "random_steps": train.learning_starts,
            "learning_from": self.replay.learning_from,
            "policy_delay": 1,
            "tau": train.tau,
        }
        settings |= dict.fromkeys(("first_epsilon", "final_epsilon", "epsilon_steps"), 0)
        settings |= dict.fromkeys(("action_noise", "target_noise", "target_noise_clip"), 0)
        settings |= dict.fromkeys(("target_entropy", "tunes_temperature"), 0)
        if isinstance(train, DqnConfig):
            settings["target_interval"] = train.target_update_interval
            settings["first_epsilon"] = train.exploration_initial_eps
            settings["final_epsilon"] = train.exploration_final_eps
            settings["epsilon_steps"] = epsilon_steps(train)
        elif isinstance(train, Td3Config):
            settings["policy_delay"] = settings["target_interval"] = train.policy_delay
            settings["action_noise"] = train.action_noise
            settings["target_noise"] = train.target_policy_noise
            settings["target_noise_clip"] = train.target_noise_clip
        elif isinstance(train, SacConfig):
            settings["target_interval"] = train.target_update_interval
            settings["target_entropy"] = target_entropy(train, len(self.plan.spaces.low))
            settings["tunes_temperature"] = train.ent_coef is None
        return settings
