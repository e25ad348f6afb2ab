"""The checkpoint: one safetensors file with JSON metadata. docs/checkpoints.md has the format."""

import json
import math
import re
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

import puffer
from puffer.training.policies import mlp
from puffer.training.policies.architecture import is_mlp
from puffer.training.policies.mlp import Tensors
from puffer.training.policies.normalizer import Normalizer
from puffer.training.policies.policy import Policy
from puffer.training.policies.spaces import PolicySpaces
from puffer.training.policies.stacking import on_single_frames, stacked_spaces
from puffer.training.settings.config import Config
from puffer.training.settings.values import Rule, guess
from puffer.training.storage import run_folder
from puffer.training.support.extras import require_extra
from puffer.training.support.files import write_atomically

FORMAT_VERSION = 1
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
_MOST_PADDING = 64  # bytes after a field


@dataclass(frozen=True)
class Checkpoint:
    env: str  # its name, which is never imported or run without the user's say
    config: Config
    policy: Policy
    state: Tensors  # the learner's
    progress: dict[str, Any]
    snapshot: bytes | None = None  # of the envs, if they can take one
    unrecorded: tuple[str, ...] = ()  # what else the envs were made with


def write(path: Path, checkpoint: Checkpoint, durable: bool = True) -> None:
    """Replace `path` atomically: whatever happens, it holds a whole checkpoint or what it held."""
    policy = checkpoint.policy
    tensors = _prefixed("policy.", policy._weights) | _prefixed("state.", checkpoint.state)
    if normalizer := policy._normalizer:
        tensors |= _prefixed("normalizer.", vars(normalizer))
    if checkpoint.snapshot is not None:
        tensors["envs.snapshot"] = np.frombuffer(checkpoint.snapshot, np.uint8)
    # JSON would turn a tuple into a list, and a dict's keys into strings.
    parameters = checkpoint.config.env
    literals = {
        k: repr(v) for k, v in parameters.items() if repr(json.loads(json.dumps(v))) != repr(v)
    }
    optional = {"env_literals": literals, "env_unrecorded": checkpoint.unrecorded}
    description = json.dumps(
        {
            "format_version": FORMAT_VERSION,
            "puffer_version": puffer.__version__,
            "env": checkpoint.env,
            "config": checkpoint.config.as_layer(),
            "spaces": policy._spaces.to_json(),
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
                raise ValueError("it is a safetensors file, but not one that Puffer wrote")
            stored = json.loads(metadata["puffer"])
            if stored["format_version"] != FORMAT_VERSION:
                raise ValueError(
                    f"it has format version {stored['format_version']}, and this Puffer reads "
                    f"version {FORMAT_VERSION}; upgrade Puffer"
                )
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if metadata.get("checksum") != _checksum(metadata["puffer"], tensors):
            raise ValueError("it is damaged: its checksum does not match")
        return _described(stored, tensors)
    except safetensors.SafetensorError as error:
        reason = f"it is cut short, or not a safetensors file ({error})"
    except (LookupError, TypeError, AttributeError, RecursionError, OverflowError) as error:
        reason = f"its description is incomplete ({error!r})"
    except (ValueError, OSError) as error:
        reason = str(error)
    earlier = sorted(path.parent.glob(f"{run_folder.EARLIER}/*.safetensors"))
    hint = f"; the run also has {earlier[-1]}" if earlier else ""
    raise ValueError(f"cannot load the checkpoint {path}: {reason}{hint}")


def _described(stored: dict[str, Any], tensors: Tensors) -> Checkpoint:
    literals = {key: guess(text) for key, text in stored.get("env_literals", {}).items()}
    config = Config().updated(stored["config"]).updated({"env": literals})
    spaces = PolicySpaces.from_json(stored["spaces"])
    _require_sound(spaces)
    policy = _policy(stacked_spaces(spaces, config.policy.frame_stack), config, tensors)
    return Checkpoint(
        Rule(str).read(stored["env"], "its env"),
        config,
        on_single_frames(policy),
        _under("state.", tensors),
        {name: rule.read(stored["progress"][name], name) for name, rule in PROGRESS.items()},
        tensors["envs.snapshot"].tobytes() if "envs.snapshot" in tensors else None,
        tuple(Rule(str).read(one, "env_unrecorded") for one in stored.get("env_unrecorded", ())),
    )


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
        and len(spaces.low) == len(spaces.high)
        and math.prod(spaces.action_shape) == len(spaces.choices) + len(spaces.low)
        and type(spaces.has_action_masks) is bool
    ):
        raise ValueError("its spaces have impossible sizes or types")
    row = math.prod(spaces.observation_shape) * np.dtype(spaces.observation_dtype).itemsize
    sizes = [field.size * np.dtype(field.dtype).itemsize for field in spaces.fields]
    if row > sum(sizes) + _MOST_PADDING * len(sizes) or any(
        field.offset + size > row
        or {len(field.starts), len(field.counts)} not in ({0}, {field.size})
        for field, size in zip(spaces.fields, sizes, strict=True)
    ):
        raise ValueError("its observations' fields do not fit their row")


def _policy(spaces: PolicySpaces, config: Config, tensors: Tensors) -> Policy:
    weights, statistics = _under("policy.", tensors), _under("normalizer.", tensors)
    if not is_mlp(config.policy):
        require_extra("torch", "torch")
    elif any(weight.dtype != np.float32 for weight in weights.values()):
        raise ValueError("its weights are not float32")
    normalizer = None
    if statistics:
        normalizer = Normalizer(
            statistics["mean"], statistics["variance"], statistics["count"].item()
        )
    if not is_mlp(config.policy):
        from puffer.training.torch_learner.policy import TorchPolicy

        return TorchPolicy._checked(spaces, config.policy, weights, normalizer)
    expected = {f"policy.{k}": shape for k, shape in mlp.shapes(spaces, config.policy).items()}
    if statistics:
        expected |= dict.fromkeys(["normalizer.mean", "normalizer.variance"], (spaces.features,))
    for name, shape in expected.items():
        if tensors[name].shape != shape:
            raise ValueError(f"{name} has shape {tensors[name].shape}, but should have {shape}")
    return Policy(spaces, config.policy, weights, normalizer)


def _prefixed(prefix: str, tensors: dict[str, Any]) -> Tensors:
    return {prefix + name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}


def _under(prefix: str, tensors: Tensors) -> Tensors:
    return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}


def _checksum(description: str, tensors: Tensors) -> str:
    crc = zlib.crc32(description.encode())
    for name in sorted(tensors):
        crc = zlib.crc32(tensors[name].tobytes(), crc)
    return f"{crc:08x}"
