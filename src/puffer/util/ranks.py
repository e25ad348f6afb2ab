"""The processes that train one policy together under torchrun. A lone one never imports torch."""

import atexit
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from puffer.errors import EnvError, InvalidValue

Value = TypeVar("Value")


def _variable(name: str, least: int) -> int:
    """A number that torchrun puts in the environment; `least` if it is not there."""
    text = os.environ.get(name, str(least))
    if not text.strip().isdecimal() or int(text) < least:
        raise InvalidValue(f"${name} must be a whole number of at least {least}, not {text!r}")
    return int(text)


@dataclass(frozen=True)
class Ranks:
    """This process is number `rank` of `size`. All must make the same calls in the same order."""

    rank: int = 0
    size: int = 1

    @classmethod
    def current(cls) -> "Ranks":
        """Those of torch's process group if there is one, or else those that torchrun started."""
        group = sys.modules.get("torch.distributed")
        if group and group.is_available() and group.is_initialized():
            return cls(group.get_rank(), group.get_world_size())
        if {"RANK", "WORLD_SIZE", "MASTER_ADDR"} <= os.environ.keys():
            return cls(_variable("RANK", 0), _variable("WORLD_SIZE", 1))
        return cls()

    @property
    def on_this_machine(self) -> int:
        return _variable("LOCAL_WORLD_SIZE", 1) if self.size > 1 else 1

    def join(self) -> None:
        """Take this rank's GPU and meet the others, unless the caller has done so."""
        import torch
        from torch import distributed

        if distributed.is_initialized():
            return
        backend, local = "gloo", _variable("LOCAL_RANK", 0)
        if torch.cuda.device_count() >= self.on_this_machine:
            torch.cuda.set_device(local)
            backend = "cpu:gloo,cuda:nccl"
        distributed.init_process_group(backend)
        atexit.register(
            lambda: distributed.is_initialized() and distributed.destroy_process_group()
        )

    def require_alone(self, what: str) -> None:
        if self.size > 1:
            raise InvalidValue(f"{what} starts processes of its own, so run it without torchrun")

    def share(self, total: int, name: str) -> int:
        if total % self.size:
            raise InvalidValue(f"{name} is {total}, which {self.size} ranks cannot share equally")
        return total // self.size

    def own(self, items: Any) -> Any:
        """This rank's stretch of a sequence that has an entry for each env of the run."""
        each = self.share(len(items), "vec.num_envs")
        return items[self.rank * each : (self.rank + 1) * each]

    def add_up(self, tensor: Any) -> None:
        """Replace each rank's tensor with the sum of all, which is the same to the last bit."""
        self._together(lambda group: group.all_reduce(tensor))

    def copy_first(self, tensor: Any) -> None:
        self._together(lambda group: group.broadcast(tensor, 0))

    def gather(self, value: Value) -> list[Value]:
        """Every rank's `value`, in order."""
        values = [value] * self.size
        self._together(lambda group: group.all_gather_object(values, value))
        return values

    def _together(self, call: Callable[[Any], object]) -> None:
        if self.size > 1:
            try:
                call(sys.modules["torch.distributed"])
            except RuntimeError as error:
                raise EnvError(f"rank {self.rank} lost touch with the others: {error}") from None


ALONE = Ranks()
