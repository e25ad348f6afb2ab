"""Action masks that a Python env may or may not give in its infos.

No space declares an info, so such an env always gets mask columns, which allow every action. They
are hidden from readers until the first info that has a mask, which is usually the first reset's.
Those of an `action_masks` method are shown from the start. Either way, a policy that was trained
without masks may play the env.
"""

import warnings
from dataclasses import replace
from typing import Any

from puffer.core.batch import Batch
from puffer.core.lazy_infos import from_python

KEY = "action_mask"


class LateMasks(Exception):
    """An env's first mask came after its first reset. Its engine is still in order."""

    def __init__(self, what: str, env: int | None = None) -> None:
        super().__init__(what)
        self.env = env


class OptionalMasks:
    """Shared by an engine and by the wrappers around it."""

    def __init__(self, batch: Batch) -> None:
        self.from_method = self.in_use = batch.spec.has_action_masks
        self.interrupts = False  # late masks raise LateMasks, rather than warn
        self.waits = False  # late masks only set `late`, and stay hidden until `use`
        self.late: str | None = None  # what showed that masks have come
        self._columns = batch.action_masks
        self._hidden_from: list[Batch] = []

    def follow(self, batch: Batch) -> Batch:
        """A view of `batch` whose `action_masks` and spec show the masks once they are in use."""
        if self.in_use:
            return batch
        self._hidden_from.append(view := batch.overlay())
        view.action_masks = None
        return view

    def use(self) -> None:
        self.in_use = True
        while self._hidden_from:
            batch = self._hidden_from.pop()
            batch.action_masks = self._columns
            batch.spec = replace(batch.spec, has_action_masks=True)

    def notice(self, infos: list[dict[str, Any]], is_late: bool) -> None:
        """Look in `infos` for a first mask. `is_late`: a reader may have found none."""
        if self.in_use:
            return
        for info in from_python(infos):
            if KEY in info and info[KEY] is not None:
                if is_late:
                    self.report(info["env_id"])
                else:
                    self.use()
                return

    def report(self, env: int) -> None:
        """Act on a first mask that has come late."""
        self.late = what = f'env {env} gave its first info["{KEY}"] after its first reset'
        if self.waits:
            return
        self.use()
        if self.interrupts:
            raise LateMasks(what, env)
        remedy = "pass action_masks=True to have them from the start"
        warnings.warn(f"{what}, so action_masks was None until now; {remedy}", stacklevel=2)
