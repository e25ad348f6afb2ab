"""Every setting of a run, with its default, range and help. The defaults suit a wrapped env."""

import dataclasses
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from puffer.errors import suggestion
from puffer.machine import MAX_THREADS
from puffer.training.settings.values import Rule, canonical

Layer = Mapping[str, Mapping[str, Any]]  # section, key, value


def _setting(default: Any, help: str, kind: type | None = None, **limits: Any) -> Any:
    rule = Rule(kind or type(default), optional=default is None, **limits)
    return field(default=default, metadata={"help": help, "rule": rule})


@dataclass(frozen=True)
class TrainConfig:
    seed: int = _setting(
        0, "for the envs, the first weights and all sampling", low=0, high=2**63 - 1
    )
    learner: str = _setting("auto", "what trains", choices=("auto", "native", "torch"))
    device: str = _setting("auto", "where it trains", choices=("auto", "cpu", "cuda"))
    threads: int | None = _setting(
        None, "CPU threads; by default as many as pay", int, low=1, high=MAX_THREADS
    )
    total_timesteps: int = _setting(
        500_000, "actions to train on, rounded up to whole rollouts", low=1
    )
    horizon: int = _setting(128, "steps of each env in a rollout", low=1, high=2**24)
    minibatch_size: int = _setting(256, "samples for each optimizer step", low=16)
    update_epochs: int = _setting(8, "passes over each rollout", low=1, high=10_000)
    sequence_length: int = _setting(32, "steps that a recurrent policy's gradients reach", low=1)
    precision: str = _setting("float32", "of matrix products", choices=("float32", "bfloat16"))
    optimizer: str = _setting("adam", "what turns gradients into steps", choices=("adam", "muon"))
    learning_rate: float = _setting(1e-3, "the optimizer's step size", low=0, high=10)
    anneal_lr: bool = _setting(True, "lower the learning rate over the run")
    min_lr_ratio: float = _setting(0.0, "the share of it that is left at the end", low=0, high=1)
    schedule: str = _setting(
        "linear", "how rates move to their final values", choices=("linear", "cosine")
    )
    adam_beta1: float = _setting(0.9, "decay of the gradient's running mean", low=0, high=0.9999)
    adam_beta2: float = _setting(0.99, "decay of its running square", low=0, high=0.99999)
    adam_eps: float = _setting(1e-5, "added to the root of that square", low=1e-12, high=1)
    max_grad_norm: float = _setting(
        0.5, "longer gradients are scaled down to this", low=1e-9, high=1e30
    )
    gamma: float = _setting(0.99, "the discount for each action", low=0, high=1)
    gae_lambda: float = _setting(0.95, "decay of the advantage trace", low=0, high=1)
    clip_coef: float = _setting(0.2, "how far a probability ratio may leave 1", low=0, high=100)
    final_clip_coef: float | None = _setting(None, "its value at the end", float, low=0, high=100)
    ent_coef: float = _setting(0.0, "weight of the entropy bonus", low=0, high=100)
    final_ent_coef: float | None = _setting(None, "its value at the end", float, low=0, high=100)
    vf_coef: float = _setting(0.5, "weight of the value loss", low=0, high=1000)
    normalize_observations: bool = _setting(True, "standardise each input by running statistics")
    normalize_rewards: bool = _setting(True, "divide rewards by the running size of returns")
    reward_scale: float = _setting(1.0, "multiplies rewards, after that", low=1e-12, high=1e12)
    checkpoint_interval: int | None = _setting(
        None, "updates between checkpoints; 0: at the end; none: by the clock", int, low=0
    )
    keep_checkpoints: int = _setting(2, "earlier ones kept beside the latest and the best", low=0)
    log_interval: int | None = _setting(
        None, "updates between log rows; by default it grows with the run", int, low=1
    )
    eval_episodes: int = _setting(100, "episodes in an evaluation; 0 skips the closing one", low=0)
    eval_interval: int = _setting(0, "updates between evaluations on separate envs", low=0)
    stop_at_return: float | None = _setting(None, "stop once the mean return reaches this", float)
    self_play: bool = _setting(False, "for two rivals: use opponents; evaluate against random play")
    past_share: float = _setting(0.25, "of self-play's envs, against past policies", low=0, high=1)
    random_share: float = _setting(0.0, "of self-play's envs, against random play", low=0, high=1)
    pool_size: int = _setting(8, "past policies that self-play keeps", low=1, high=1024)
    pool_interval: int = _setting(20, "updates between additions to that pool", low=1)

    @property
    def has_opponents(self) -> bool:
        """Whether some rows are played by others than the learner."""
        return self.self_play and self.past_share + self.random_share > 0


@dataclass(frozen=True)
class PolicyConfig:
    hidden_size: int = _setting(64, "units in each hidden layer", low=1, high=65_536)
    num_layers: int = _setting(2, "hidden layers", low=1, high=16)
    activation: str = _setting("tanh", "after each hidden layer", choices=("relu", "tanh"))
    separate_value: bool = _setting(True, "give the value its own hidden layers")
    preprocess: str | None = _setting(None, "wrappers around the env", str, choices=("atari",))
    drop: tuple[str, ...] | None = _setting(None, "observation keys to leave out, as a,b.c", tuple)
    encoder: str = _setting(
        "auto", "how observations are read", choices=("auto", "flat", "fields", "custom")
    )
    core: str = _setting("none", "the policy's memory", choices=("none", "lstm", "mingru"))
    frame_stack: int = _setting(1, "latest observations that it sees at once", low=1, high=256)
    action_gain: float = _setting(
        0.01, "scale of the action layer's first weights", low=0, high=100
    )
    initial_log_std: float = _setting(
        -0.5, "of continuous actions, in half-widths of their range", low=-20, high=5
    )

    @property
    def make_arguments(self) -> dict[str, Any]:
        """Those of `puffer.make` that decide what the policy sees, and so go wherever it goes."""
        return {"preprocess": self.preprocess, "drop": self.drop}


@dataclass(frozen=True)
class VecConfig:
    """Arguments of `puffer.make`, which checks how they go together."""

    num_envs: int = _setting(16, "envs that step together", low=1)
    backend: str = _setting("auto", "what steps Python envs")
    num_workers: int | None = _setting(None, "processes for Python envs", int, low=1)
    batch_size: int | None = _setting(None, "envs to act on while the others step", int, low=1)
    timeout: float | None = _setting(None, "seconds allowed for a step", float, low=0)
    on_failure: str = _setting("raise", "when a worker dies", choices=("raise", "restart"))
    address: str | None = _setting(None, "a Ray cluster: host:port, auto or local", str)
    max_agents: int | None = _setting(None, "slots for an open-ended PettingZoo env", int, low=1)


@dataclass(frozen=True)
class InfoConfig:
    target_return: float | None = _setting(None, "the mean return that counts as solved", float)
    gymnasium_id: str | None = _setting(None, "the Gymnasium env that this one follows", str)


SECTIONS: dict[str, Any] = {
    "train": TrainConfig,
    "policy": PolicyConfig,
    "vec": VecConfig,
    "info": InfoConfig,
}
FIELDS = {
    section: {one.name: one for one in dataclasses.fields(kind)}
    for section, kind in SECTIONS.items()
}
_PUFFERLIB_NAMES = {"bptt_horizon": "horizon"}
# Other trainers' names, which are too unlike ours to be taken for typos. They are only hints.
_FOREIGN_NAMES = {
    "lr": "learning_rate",
    "steps": "total_timesteps",
    "n_steps": "horizon",
    "num_steps": "horizon",
    "n_envs": "num_envs",
    "n_epochs": "update_epochs",
    "clip_range": "clip_coef",
}


@dataclass(frozen=True)
class Config:
    train: TrainConfig = field(default_factory=TrainConfig)
    policy: PolicyConfig = field(default_factory=PolicyConfig)
    vec: VecConfig = field(default_factory=VecConfig)
    info: InfoConfig = field(default_factory=InfoConfig)
    env: Mapping[str, Any] = field(default_factory=dict)  # the env itself checks these

    def updated(self, layer: Layer, origin: str = "") -> "Config":
        """These settings under those of `layer`. `origin` starts any error's message."""
        sections = {name: getattr(self, name) for name in (*SECTIONS, "env")}
        for given, entries in layer.items():
            section = canonical(given)
            if section not in sections:
                raise ValueError(
                    f"{origin}unknown section [{given}]; {suggestion(given, sections)}"
                )
            if section == "env":
                sections["env"] = {**sections["env"], **entries}
            else:
                changes = _checked(section, entries, origin)
                sections[section] = dataclasses.replace(sections[section], **changes)
        return Config(**sections)

    def as_layer(self) -> dict[str, dict[str, Any]]:
        """Every setting that has a value."""
        layer = {
            section: {
                key: value
                for key, value in vars(getattr(self, section)).items()
                if value is not None
            }
            for section in SECTIONS
        }
        return layer | {"env": dict(self.env)}


def key_name(key: str) -> str:
    """The name that we use for a key, however it was spelled."""
    return _PUFFERLIB_NAMES.get(canonical(key), canonical(key))


def qualified_keys() -> Iterator[str]:
    return (f"{section}.{key}" for section, fields in FIELDS.items() for key in fields)


def home_of(key: str) -> str | None:
    """The setting that `key` means, if it has the wrong section or another trainer's name."""
    key = _FOREIGN_NAMES.get(key_name(key), key_name(key))
    return next((f"{section}.{key}" for section, fields in FIELDS.items() if key in fields), None)


def _checked(section: str, entries: Mapping[str, Any], origin: str) -> dict[str, Any]:
    changes = {}
    for given, value in entries.items():
        key = key_name(given)
        if key not in FIELDS[section]:
            hint = suggestion(f"{section}.{key}", [f"{section}.{k}" for k in FIELDS[section]])
            if home := home_of(key):
                hint = f"did you mean {home}?"
            raise ValueError(f"{origin}unknown setting {section}.{given}; {hint}")
        if key in changes:
            raise ValueError(f"{origin}{section}.{key} is given twice")
        changes[key] = FIELDS[section][key].metadata["rule"].read(value, f"{origin}{section}.{key}")
    return changes
