"""Envs that replay a script whatever the actions, for checking what a learner makes of a batch."""

from types import SimpleNamespace

import numpy as np
from gymnasium.spaces import Box

from puffer.core._actions import ActionWriter
from puffer.core.batch import Batch, Spec, flat_action_space
from puffer.core.engine import Engine
from puffer.core.recipe import EnvRecipe, EnvSource

FIELDS = ("observations", "final_observations", "rewards", "terminals", "truncations", "masks")


def random_script(steps, rows, features=3, choices=(2,), seed=0, live=1.0, ends=0.1, legal=None):
    """Arrays of [steps + 1][rows]; entry 0 is the reset. `live`, `ends` and `legal` are chances."""
    rng = np.random.default_rng(seed)
    shape = (steps + 1, rows)
    script = SimpleNamespace(
        observations=rng.normal(size=(*shape, features)).astype(np.float32),
        final_observations=rng.normal(size=(*shape, features)).astype(np.float32),
        rewards=rng.normal(size=shape).astype(np.float32),
        terminals=rng.random(shape) < ends,
        truncations=rng.random(shape) < ends,
        masks=rng.random(shape) < live,
        action_masks=None if legal is None else rng.random((*shape, sum(choices))) < legal,
        choices=choices,
    )
    script.rewards[0] = script.terminals[0] = script.truncations[0] = 0
    return script


class Scripted(Engine):
    """On the step numbered `lost_step`, row 1 loses its worker."""

    def __init__(self, script, low=(), high=(), lost_step=None):
        _, rows, features = script.observations.shape
        spec = Spec(
            Box(0, 255, (features,), script.observations.dtype.type),
            flat_action_space(script.choices, np.array(low), np.array(high)),
            script.choices,
            has_action_masks=script.action_masks is not None,
        )
        super().__init__(EnvRecipe(EnvSource("scripted")), Batch(spec, rows))
        self.script, self.sent, self._writer = script, [], ActionWriter(self.batch)
        self._lost_step = lost_step

    def recv(self):
        ready = super().recv()
        return ready._replace(lost=np.array([1])) if len(self.sent) == self._lost_step else ready

    def _reset(self, seeds, options, mask):
        self.sent = []
        return self._show()

    def _advance(self, actions, hold):
        self._writer.write(actions)
        self.sent.append(self.batch.actions.copy())
        return self._show()

    def _show(self):
        for name in (*FIELDS, *["action_masks"] * (self.batch.action_masks is not None)):
            getattr(self.batch, name)[:] = getattr(self.script, name)[len(self.sent)]
        return []
