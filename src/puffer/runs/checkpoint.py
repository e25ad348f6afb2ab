"""The checkpoint: one safetensors file with JSON metadata. docs/checkpoints.md has the format."""

import json
import math
import re
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

import puffer
from puffer.config.settings import ALGORITHM_SETTINGS, Config
from puffer.config.teams import patterns_by_team
from puffer.config.values import Rule, guess
from puffer.core.action_form import ActionForm
from puffer.errors import InvalidValue
from puffer.policy.model import Model, NumpyModel
from puffer.policy.net_spec import NetSpec, Tensors, under
from puffer.policy.normalizer import Normalizer, ReturnScale, reward_scale
from puffer.policy.origins import are_sound
from puffer.policy.policy import Policy, Team, TeamPolicies
from puffer.policy.spaces import PolicySpaces
from puffer.policy.stacking import on_single_frames, stacked_spaces
from puffer.runs import run_folder
from puffer.util.extras import require_extra
from puffer.util.files import write_atomically

FORMAT_VERSION = 3
_WITHOUT_TEAMS = 2  # the version of a file that needs nothing of a later one
_UNNAMED_ALGORITHM = "ppo"
_COUNT, _AMOUNT, _MEASURE = Rule(int, low=0), Rule(float, low=0), Rule(float, optional=True)
PROGRESS = {
    "steps": _COUNT,
    "updates": _COUNT,
    "episodes": _COUNT,
    "seconds": _AMOUNT,
    "learn_seconds": _AMOUNT,
    "env_seconds": _MEASURE,
    "episode_return": _MEASURE,
    "episode_length": _MEASURE,
    "eval_return": _MEASURE,
}
_DTYPE = re.compile(r"bool|u?int(8|16|32|64)|float(16|32|64)")
_TENSOR_NAME = re.compile(r"(policy|state)\..+|normalizer\.\w+|envs\.snapshot", re.DOTALL)
_MOST_PADDING = 64  # bytes after a field


@dataclass(frozen=True)
class Checkpoint:
    env: str  # its name, which is never imported or run without the user's say
    config: Config
    models: dict[str, Model]  # by team, or else one under "". They read stacks, if there are any
    state: Tensors  # the learner's
    progress: dict[str, Any]
    snapshot: bytes | None = None  # of the envs, if they can take one
    unrecorded: tuple[str, ...] = ()  # what else the envs were made with

    @property
    def model(self) -> Model:
        """The only one, or else the first team's."""
        return next(iter(self.models.values()))

    def policy(self, module: Any = None) -> Policy:
        """A checkpoint holds no code, so a module of the user's own must be given again."""
        patterns = patterns_by_team(self.config.train)
        policies = {
            name: Policy(
                model.with_module(module),
                self.config.policy,
                Team(name, patterns[name]) if name else None,
            )
            for name, model in self.models.items()
        }
        return policies.get("") or TeamPolicies(policies)


def write(path: Path, checkpoint: Checkpoint, durable: bool = True) -> None:
    """Replace `path` atomically: whatever happens, it holds a whole checkpoint or what it held."""
    tensors, models = _prefixed("state.", checkpoint.state), checkpoint.models
    for team, model in models.items():
        tensors |= _prefixed(f"{_place(team)}policy.", model.weights)
        if model.normalizer:
            tensors |= _prefixed(f"{_place(team)}normalizer.", model.normalizer.tensors())
    spaces = {team: on_single_frames(model).spaces.to_json() for team, model in models.items()}
    teams = {k: {"spaces": spaces[k], "encoder": models[k].net.encoder} for k in models if k}
    if checkpoint.snapshot is not None:
        tensors["envs.snapshot"] = np.frombuffer(checkpoint.snapshot, np.uint8)
    # JSON would turn a tuple into a list, and a dict's keys into strings.
    parameters = checkpoint.config.env
    literals = {
        k: repr(v) for k, v in parameters.items() if repr(json.loads(json.dumps(v))) != repr(v)
    }
    algorithm = checkpoint.config.train.algo
    optional = {
        "algorithm": algorithm != _UNNAMED_ALGORITHM and algorithm,
        "env_literals": literals,
        "env_unrecorded": checkpoint.unrecorded,
        "fixed_epsilon": checkpoint.model.normalizer and checkpoint.model.normalizer.fixed_epsilon,
    }
    description = json.dumps(
        {
            "format_version": FORMAT_VERSION if teams else _WITHOUT_TEAMS,
            "puffer_version": puffer.__version__,
            "env": checkpoint.env,
            "config": checkpoint.config.as_layer(),
            **({"teams": teams} if teams else {"spaces": spaces[""]}),
            "progress": checkpoint.progress,
        }
        | {key: value for key, value in optional.items() if value}
    )
    metadata = {"puffer": description, "checksum": _checksum(description, tensors)}
    write_atomically(path, safetensors.numpy.save(tensors, metadata), durable)


def read(path: Path) -> Checkpoint:
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            metadata = file.metadata() or {}
            if "puffer" not in metadata:
                raise InvalidValue("it is a safetensors file, but not one that Puffer wrote")
            stored = json.loads(metadata["puffer"])
            if stored["format_version"] not in range(1, FORMAT_VERSION + 1):
                raise InvalidValue(
                    f"it has format version {stored['format_version']}, and this Puffer reads "
                    f"versions 1 to {FORMAT_VERSION}; upgrade Puffer"
                )
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if metadata.get("checksum") != _checksum(
            metadata["puffer"], tensors, stored["format_version"]
        ):
            raise InvalidValue("it is damaged: its checksum does not match")
        return _described(stored, tensors)
    except safetensors.SafetensorError as error:
        reason = f"it is cut short, or not a safetensors file ({error})"
    except (LookupError, TypeError, AttributeError, RecursionError, OverflowError) as error:
        reason = f"its description is incomplete ({error!r})"
    except (ValueError, OSError) as error:
        reason = str(error)
    earlier = sorted(path.parent.glob(f"{run_folder.EARLIER}/*.safetensors"))
    hint = f"; the run also has {earlier[-1]}" if earlier else ""
    raise InvalidValue(f"cannot load the checkpoint {path}: {reason}{hint}")


def _described(stored: dict[str, Any], tensors: Tensors) -> Checkpoint:
    literals = {key: guess(text) for key, text in stored.get("env_literals", {}).items()}
    algorithm = stored.get("algorithm", _UNNAMED_ALGORITHM)
    if algorithm not in ALGORITHM_SETTINGS:
        raise InvalidValue(f"it is from the algorithm {algorithm!r}; upgrade Puffer")
    config = Config(ALGORITHM_SETTINGS[algorithm]())
    config = config.updated(stored["config"]).updated({"env": literals})
    if is_format_1 := stored["format_version"] == 1:
        _require_known(tensors, config)
    fixed_epsilon, models = is_format_1 or stored.get("fixed_epsilon") is True, {}
    for team in patterns_by_team(config.train) or [""]:
        about: Any = stored["teams"][team] if team else stored | {"encoder": config.policy.encoder}
        spaces = PolicySpaces.from_json(about["spaces"])
        _require_sound(spaces)
        spaces = stacked_spaces(spaces, config.policy.frame_stack)
        own = config.updated({"policy": {"encoder": about["encoder"]}})
        model = _model(spaces, own, under(_place(team), tensors), fixed_epsilon)
        returns = tensors.get(f"state.{team}{'.' * bool(team)}returns.scale", np.zeros(2))
        scale = reward_scale(config.train, ReturnScale(*returns.tolist()))
        models[team] = replace(model, reward_scale=scale)
    return Checkpoint(
        Rule(str).read(stored["env"], "its env"),
        config,
        models,
        under("state.", tensors),
        {name: rule.read(stored["progress"][name], name) for name, rule in PROGRESS.items()},
        tensors["envs.snapshot"].tobytes() if "envs.snapshot" in tensors else None,
        tuple(Rule(str).read(one, "env_unrecorded") for one in stored.get("env_unrecorded", ())),
    )


def _require_known(tensors: Tensors, config: Config) -> None:
    """Format 1's checksum leaves out the tensors' names, so damage to one shows only here."""
    for name in tensors:
        if not _TENSOR_NAME.fullmatch(name):
            raise InvalidValue(f"it is damaged: it has a tensor named {name!r}")
    if config.train.normalize_observations != ("normalizer.mean" in tensors):
        raise InvalidValue("it is damaged: its normaliser does not agree with its settings")


def _require_sound(spaces: PolicySpaces) -> None:
    """These numbers size arrays, and are written into exported C."""
    dtypes, whole = [spaces.observation_dtype], [*spaces.observation_shape, *spaces.action_shape]
    for field in spaces.fields:
        dtypes.append(field.dtype)
        whole += [*field.shape, field.offset, *field.counts]
    starts = [start for field in spaces.fields for start in field.starts]
    if not (
        spaces.fields
        and all(map(_DTYPE.fullmatch, dtypes))
        and all(type(number) is int for number in [*whole, *spaces.choices, *starts])
        and all(0 <= number < 2**31 for number in whole)
        and all(count > 0 for count in spaces.choices)
        and len(spaces.low) == len(spaces.high) == len(spaces.center) == len(spaces.radius)
        and all(type(x) is float and math.isfinite(x) for x in [*spaces.center, *spaces.radius])
        and len(spaces.origins) == len(spaces.fields)
        and all(map(are_sound, spaces.origins, spaces.fields))
        and math.prod(spaces.action_shape) == len(spaces.choices) + len(spaces.low)
        and type(spaces.has_action_masks) is type(spaces.masks_from_method) is bool
    ):
        raise InvalidValue("its spaces have impossible sizes or types")
    if spaces.action_form:
        ActionForm.parse(spaces.action_form).require_within(math.prod(spaces.action_shape))
    row = math.prod(spaces.observation_shape) * np.dtype(spaces.observation_dtype).itemsize
    sizes = [field.size * np.dtype(field.dtype).itemsize for field in spaces.fields]
    if row > sum(sizes) + _MOST_PADDING * len(sizes) or any(
        field.offset + size > row
        or {len(field.starts), len(field.counts)} not in ({0}, {field.size})
        for field, size in zip(spaces.fields, sizes, strict=True)
    ):
        raise InvalidValue("its observations' fields do not fit their row")


def _model(spaces: PolicySpaces, config: Config, tensors: Tensors, fixed_epsilon: bool) -> Model:
    weights, statistics = under("policy.", tensors), under("normalizer.", tensors)
    net, normalizer = NetSpec.of(spaces, config), None
    if statistics:
        normalizer = Normalizer(
            statistics["mean"], statistics["variance"], statistics["count"].item(), fixed_epsilon
        )
    if not net.is_native:
        require_extra("torch", "torch")
        from puffer.policy.torch.model import TorchModel

        model = TorchModel(net, spaces, weights, normalizer)
        model.require_sound()
        return model
    if any(weight.dtype != np.float32 for weight in weights.values()):
        raise InvalidValue("its weights are not float32")
    expected = {f"policy.{name}": shape for name, shape in net.shapes().items()}
    if statistics:
        expected |= dict.fromkeys(["normalizer.mean", "normalizer.variance"], (spaces.features,))
    for name, shape in expected.items():
        if tensors[name].shape != shape:
            raise InvalidValue(f"{name} has shape {tensors[name].shape}, but should have {shape}")
    return NumpyModel(net, spaces, weights, normalizer)


def _prefixed(prefix: str, tensors: dict[str, Any]) -> Tensors:
    return {prefix + name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}


def _place(team: str) -> str:
    """What starts the names of a policy's tensors."""
    return f"teams.{team}." if team else ""


def _checksum(description: str, tensors: Tensors, version: int = FORMAT_VERSION) -> str:
    crc = zlib.crc32(description.encode())
    for name, tensor in sorted(tensors.items()):
        if version > 1:
            crc = zlib.crc32(json.dumps([name, tensor.dtype.name, tensor.shape]).encode(), crc)
        crc = zlib.crc32(tensor.ravel().view(np.uint8).data, crc)
    return f"{crc:08x}"
