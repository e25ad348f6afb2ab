"""The C rollout buffer, with what it carries from one rollout to the next."""

import numpy as np

from puffer.native._binding import OPEN, RolloutBuffer
from puffer.policy.net_spec import Tensors

_CARRIED = ("obs", "actions", "legal", "log_prob", "value", "reward")  # of an open sample


class NativeBuffer(RolloutBuffer):
    def carried(self) -> Tensors:
        """The open samples and each row's running return. They go with the envs' state."""
        samples, used = self.samples(), self.in_use()
        still_open = used[samples["next"][used] == OPEN]
        columns = {f"open.{name}": samples[name][still_open] for name in ("row", *self._columns())}
        return {"discounted": self.discounted.copy()} | columns

    def load_carried(self, carried: Tensors) -> None:
        """Before the first rollout."""
        self.discounted[:] = carried["discounted"]
        samples, reopened = self.samples(), self.reopen(carried["open.row"].astype(np.int64))
        for name in self._columns():
            samples[name][reopened] = carried[f"open.{name}"]

    def _columns(self) -> tuple[str, ...]:
        return (*_CARRIED, "state") if self.samples()["state"].size else _CARRIED
