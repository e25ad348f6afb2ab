"""The stepper for envs that write their own rows."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from puffer.core.batch import Batch
from puffer.core.engine import Infos
from puffer.core.values import BadData, SlotInfos, brief, exact_array
from puffer.core.vec_env import VecEnv
from puffer.emulation._loop import Stepper, own_info, reset_arguments, unpack
from puffer.emulation.flattening import flat_rows
from puffer.emulation.puffer_env import RESULTS, layout_of


def _is_done(env: Any) -> bool:
    done = getattr(env, "done", False)  # a subclass may use the name for an array of its own
    return isinstance(done, bool | np.bool_) and bool(done)


class NativeStepper(Stepper):
    """Steps a PufferEnv, or a vector env. What it did not write in place is checked and copied."""

    def __init__(self, env: Any, batch: Batch) -> None:
        super().__init__(env, batch)
        self._restarted = False
        self._warned = False
        space = env.single_observation_space
        self._layout = None if isinstance(space, Box) else layout_of(space)
        self._extra: Infos = []  # infos past the first that name the same row

    def reset(self, seed: int | None, options: dict[str, Any] | None, infos: Infos) -> None:
        super().reset(seed, options, infos)
        self._clear_own_results()

    def begin(self, seed: int | None, options: dict[str, Any] | None) -> SlotInfos:
        results = [getattr(self.batch, name).copy() for name in RESULTS[1:]]
        result = self.env.reset(**reset_arguments(seed, options))
        observations, infos = unpack(result, 2, "reset")
        self._take(observations)
        for name, values in zip(RESULTS[1:], results, strict=True):
            getattr(self.batch, name)[:] = values  # they are about the step that came before
        for slot in range(self.batch.spec.agents):
            self.open_life(slot)
        return self._by_slot(infos)

    def advance(self, infos: Infos) -> None:
        env, batch = self.env, self.batch
        if self._restarted:
            self._clear_own_results()
        self.count_actions()
        *results, own_infos = unpack(env.step(batch.actions.copy()), 5, "step")
        self._take(*results)
        current, done = self._by_slot(own_infos), _is_done(env)
        if done:
            batch.truncations[batch.masks & ~batch.terminals] = True
        ended = self.settle()
        if ended:
            self._keep_final_observations(done)
        if done:
            self._flush(infos)
            self.restart(current, infos)
            self._restarted = True
        else:
            batch.env_resets[0] = restarted = ended == batch.spec.agents
            self.start = {} if restarted else None
            self.report(current, {}, infos)

    def report(self, current: SlotInfos, finals: SlotInfos, infos: Infos) -> None:
        super().report(current, finals, infos)
        self._flush(infos)

    def _flush(self, infos: Infos) -> None:
        infos += self._extra
        self._extra.clear()

    def _clear_own_results(self) -> None:
        self._restarted = False
        for name in RESULTS[1:]:
            if isinstance(array := getattr(self.env, name), np.ndarray):
                array.fill(0)

    def _take(self, *results: Any) -> None:
        for name, value in zip(RESULTS, results, strict=False):
            is_by_agent = isinstance(value, Mapping) and not (self._layout and name == RESULTS[0])
            self._copy(name, getattr(self.env, name) if is_by_agent else value)
        self._copy("masks", self.env.masks)
        if self.batch.action_masks is not None:
            self._copy("action_masks", self.env.action_masks)

    def _copy(self, name: str, value: Any, rows: Any = Ellipsis) -> None:
        target = getattr(self.batch, name)
        if self._layout and name.endswith("observations"):
            value = flat_rows(self._layout, value)
        if value is not target:
            target[rows] = exact_array(value, target.shape, target.dtype, name)[rows]

    def _keep_final_observations(self, done: bool) -> None:
        env, batch = self.env, self.batch
        rows = batch.terminals | batch.truncations
        if isinstance(env, VecEnv) or "final_observations" in vars(env):
            self._copy("final_observations", env.final_observations, rows)
            return
        batch.final_observations[rows] = batch.observations[rows]
        if not done and not self._warned and (batch.truncations & ~batch.terminals).any():
            self._warned = True
            warnings.warn(
                f"{type(env).__name__} truncates episodes without writing final_observations, so "
                "a learner will bootstrap from the observation after its restart",
                stacklevel=2,
            )

    def _by_slot(self, infos: Any) -> SlotInfos:
        if isinstance(infos, Mapping):
            infos = [infos]
        if not isinstance(infos, list | tuple | None):
            raise BadData(f"infos = {brief(infos)}, but it must be a list of dicts")
        by_slot: SlotInfos = {}
        for info in filter(None, map(own_info, infos or ())):
            slot = info.get("agent_id")
            if isinstance(slot, int | np.integer) and 0 <= slot < self.batch.spec.agents:
                slot = int(info.pop("agent_id"))
            else:
                slot = 0
            if by_slot.setdefault(slot, info) is not info:
                self._extra.append(self.label(info, slot))
        return by_slot
