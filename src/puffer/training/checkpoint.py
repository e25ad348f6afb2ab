"""The checkpoint: one safetensors file with JSON metadata. docs/checkpoints.md has the format."""

import json
import re
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

import puffer
from puffer.training import mlp
from puffer.training.architecture import is_mlp
from puffer.training.config import Config
from puffer.training.extras import require_extra
from puffer.training.files import write_atomically
from puffer.training.mlp import Tensors
from puffer.training.normalizer import Normalizer
from puffer.training.policy import Policy
from puffer.training.spaces import PolicySpaces
from puffer.training.text import printable

FORMAT_VERSION = 1
PLAIN_ID = re.compile(r"([\w-]+/)?[\w-]+(\.[\w.-]*-v\d+)?", re.ASCII)  # Ocean's or Gymnasium's


@dataclass(frozen=True)
class Checkpoint:
    env: str  # its name, which is never imported or run without the user's say
    config: Config
    policy: Policy
    state: Tensors  # the learner's
    progress: dict[str, Any]
    snapshot: bytes | None = None  # of the envs, if they can take one

    def trusted_env(self, remedy: str) -> str:
        """`env`, unless making it would import, compile or open something that this file names."""
        if not PLAIN_ID.fullmatch(self.env):
            named = f"the env {self.env!r}"
        elif paths := [k for k, v in self.config.env.items() if _may_name_a_file(v)]:
            named = f"{self.config.env[paths[0]]!r} as env.{printable(paths[0])}"
        else:
            return self.env
        raise ValueError(
            f"the checkpoint names {named}, and a checkpoint cannot make us run code; "
            f"if you trust it, {remedy}"
        )


def write(path: Path, checkpoint: Checkpoint) -> None:
    """Replace `path` atomically: whatever happens, it holds a whole checkpoint or what it held."""
    policy = checkpoint.policy
    tensors = _prefixed("policy.", policy._weights) | _prefixed("state.", checkpoint.state)
    if normalizer := policy._normalizer:
        tensors |= _prefixed("normalizer.", vars(normalizer))
    if checkpoint.snapshot is not None:
        tensors["envs.snapshot"] = np.frombuffer(checkpoint.snapshot, np.uint8)
    description = json.dumps(
        {
            "format_version": FORMAT_VERSION,
            "puffer_version": puffer.__version__,
            "env": checkpoint.env,
            "config": checkpoint.config.as_layer(),
            "spaces": policy._spaces.to_json(),
            "progress": checkpoint.progress,
        }
    )
    metadata = {"puffer": description, "checksum": _checksum(description, tensors)}
    write_atomically(path, safetensors.numpy.save(tensors, metadata))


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
        config = Config().updated(stored["config"])
        policy = _policy(PolicySpaces.from_json(stored["spaces"]), config, tensors)
        snapshot = tensors["envs.snapshot"].tobytes() if "envs.snapshot" in tensors else None
        return Checkpoint(
            stored["env"], config, policy, _under("state.", tensors), stored["progress"], snapshot
        )
    except safetensors.SafetensorError as error:
        reason = f"it is cut short, or not a safetensors file ({error})"
    except (KeyError, TypeError, AttributeError) as error:
        reason = f"its description is incomplete ({error!r})"
    except (ValueError, OSError) as error:
        reason = str(error)
    raise ValueError(f"cannot load the checkpoint {path}: {reason}")


def _policy(spaces: PolicySpaces, config: Config, tensors: Tensors) -> Policy:
    weights, statistics = _under("policy.", tensors), _under("normalizer.", tensors)
    normalizer = None
    if statistics:
        normalizer = Normalizer(
            statistics["mean"], statistics["variance"], statistics["count"].item()
        )
    if not is_mlp(config.policy):
        require_extra("torch", "torch")
        from puffer.training.torch_learner.policy import TorchPolicy

        return TorchPolicy.checked(spaces, config.policy, weights, normalizer)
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


def _may_name_a_file(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_may_name_a_file, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and any(mark in value for mark in "/\\:.<")
