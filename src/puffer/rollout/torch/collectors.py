"""Plays a rollout: with envs on the device as one graph, or with envs on the host step by step."""

from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from puffer.core.engine import Engine
from puffer.rollout.collector import Collector, RolloutStats
from puffer.rollout.env_stats import mean_infos, metric_sums
from puffer.rollout.torch import gpu
from puffer.rollout.torch.faults import first_row, require_finite
from puffer.rollout.torch.protocols import Behaviour, Buffer, Ending, Rows
from puffer.util.ranks import Ranks

_EVERY_ROW = slice(None)
_TO_ACT = ("observations", "masks", "action_masks")
_TO_END = ("final_observations", "terminals", "truncations")


class _Totals(NamedTuple):
    """One rank's, over a rollout."""

    steps: float
    episodes: float
    returns: float
    lengths: float
    bad_row: float  # 1 + the first row that had a reward that was not finite, or 0


def torch_collector(engine: Engine, device: torch.device, ranks: Ranks) -> "TorchCollector":
    """The collector for where the envs are. It gives tensors on `device`."""
    kind = HostCollector if engine.batch.spec.device is None else DeviceCollector
    return kind(engine, device, ranks)


class TorchCollector(Collector):
    def __init__(self, engine: Engine, device: torch.device, ranks: Ranks) -> None:
        super().__init__(engine)
        self._device, self._ranks = device, ranks
        self._graphs = gpu.Graphs(device)
        count = engine.batch_size * engine.batch.spec.agents
        self._all = torch.ones(count, dtype=torch.bool, device=device)

    def collect(self, behaviour: Behaviour, buffer: Buffer, steps: int) -> RolloutStats:
        """The totals are over every rank, and all of them raise the same error for a bad reward."""
        with torch.no_grad():
            by_rank = self._ranks.gather(self._play(behaviour, buffer, steps))
        require_finite(self.engine, "reward", [own.bad_row for own in by_rank])
        total = _Totals(*map(sum, zip(*by_rank, strict=True)))
        return RolloutStats(
            int(total.steps), int(total.episodes), total.returns, total.lengths, *self._measures()
        )

    def _play(self, behaviour: Behaviour, buffer: Buffer, steps: int) -> _Totals:
        raise NotImplementedError

    def _measures(self) -> tuple[float | None, dict[str, float]]:
        """The seconds spent in the envs, and the means of their infos and metrics."""
        raise NotImplementedError


class DeviceCollector(TorchCollector):
    """For envs whose arrays are tensors, and whose step only queues kernels.

    Picking rows out would take a read by the host, so every call has them all, with a mask.
    """

    def _play(self, behaviour: Behaviour, buffer: Buffer, steps: int) -> _Totals:
        self.engine.require_ready("train")
        totals = self._graphs.run("the rollout", self._rollout, behaviour, buffer, steps)
        self.engine.synchronize()
        numbers = gpu.fetch(totals).tolist()
        self._metric_totals = numbers[len(_Totals._fields) :]
        return _Totals(*numbers[: len(_Totals._fields)])

    def _measures(self) -> tuple[float | None, dict[str, float]]:
        names = self.engine.batch.spec.metrics
        return None, mean_infos([metric_sums(names, self._metric_totals)]) if names else {}

    def _rollout(self, behaviour: Behaviour, buffer: Buffer, steps: int) -> Tensor:
        batch: Any = self.engine.batch
        by_row = batch.rewards.new_zeros((5, batch.num_rows), dtype=torch.float64)
        acted, episodes, returns, lengths, rewards = by_row.unbind()
        count = len(batch.spec.metrics)  # for each env: their sums, and then its episodes
        by_env = by_row.new_zeros((self.engine.num_envs, count + 1 if count else 0))
        for slot in range(1, steps + 1):
            rows = partial(Rows, slot, _EVERY_ROW)
            acted += batch.masks
            actions, extras = behaviour.act(
                rows(batch.masks), batch.observations, batch.action_masks
            )
            buffer.open(rows(batch.masks), batch.observations, actions, extras)
            self.engine.step(actions.reshape(batch.actions.shape))
            buffer.reward(rows(self._all), batch.rewards)
            ended, final = batch.terminals | batch.truncations, batch.final_observations
            buffer.close(rows(batch.terminals), final, Ending.TERMINATED)
            buffer.close(rows(ended ^ batch.terminals), final, Ending.TRUNCATED)
            behaviour.reset(rows(ended))
            episodes += ended
            returns += torch.where(ended, batch.episode_returns, 0.0)
            lengths += batch.episode_lengths * ended
            rewards += batch.rewards  # in float64, finite ones cannot overflow
            if count:
                by_env[:, :count] += torch.where(
                    batch.env_resets[:, None], batch.episode_metrics, 0
                )
                by_env[:, count] += batch.env_resets
        buffer.close(Rows(steps, _EVERY_ROW, batch.masks), batch.observations, Ending.CUT)
        return torch.cat([by_row[:4].sum(1), first_row(~rewards.isfinite())[None], by_env.sum(0)])


class HostCollector(TorchCollector):
    """Each row fills its own slots, and the rollout ends when one is due to act but has no more.

    A CPU reads the engine's batch in place if every env steps at once. Otherwise the ready rows are
    copied to tensors that never move.
    """

    def __init__(self, engine: Engine, device: torch.device, ranks: Ranks) -> None:
        super().__init__(engine, device, ranks)
        batch, count = engine.batch, len(self._all)
        self._host = {
            name: torch.from_numpy(getattr(batch, name))
            for name in (*_TO_ACT, "rewards", *_TO_END)
            if getattr(batch, name) is not None
        }
        self._in_place = device.type == "cpu" and engine.batch_size == engine.num_envs
        self._ready = {
            name: array
            if self._in_place
            else array.new_zeros((count, *array.shape[1:]), device=device)
            for name, array in self._host.items()
        }
        self._indices = torch.zeros((2, count), dtype=torch.int64, device=device)
        self._place: tuple[Any, Any] = self._indices[0], self._indices[1]  # of the ready rows
        self._slots = np.zeros(batch.num_rows, np.int64)  # each row's latest
        gpu.page_lock(batch, device)

    def _play(self, behaviour: Behaviour, buffer: Buffer, steps: int) -> _Totals:
        batch, slots = self.engine.batch, self._slots
        acted, episodes, returns, lengths = 0, 0, 0.0, 0.0
        finite = np.ones(batch.num_rows, bool)
        slots[:] = 0
        self._upload(_TO_ACT)
        while slots[self.ready.where].max() < steps:
            slots[self.ready.where] += 1
            acted += int(np.count_nonzero(batch.masks[self.ready.where]))
            self._point()
            # This waits for the copies from the batch, which the envs are about to rewrite.
            actions = gpu.fetch(self._graphs.run("the policy's step", self._act, behaviour, buffer))
            self._step(actions.reshape(len(actions), *batch.spec.action_shape))

            where = self.ready.where
            self._upload((*_TO_ACT, "rewards"))
            self._point()
            self._graphs.run("the step's rewards", self._reward, buffer)
            finite[where] &= np.isfinite(batch.rewards[where])
            if len(ended := self.ready.rows[batch.terminals[where] | batch.truncations[where]]):
                self._end_episodes(behaviour, buffer, ended)
                episodes += len(ended)
                returns += sum(batch.episode_returns[ended].tolist())
                lengths += sum(batch.episode_lengths[ended].tolist())
        buffer.close(self._rows(self._ready["masks"]), self._ready["observations"], Ending.CUT)
        bad_row = 0 if finite.all() else int(finite.argmin()) + 1
        return _Totals(acted, episodes, returns, lengths, bad_row)

    def _measures(self) -> tuple[float | None, dict[str, float]]:
        return self._env_stats.take()

    def _act(self, behaviour: Behaviour, buffer: Buffer) -> Tensor:
        rows, obs = self._rows(self._ready["masks"]), self._ready["observations"]
        actions, extras = behaviour.act(rows, obs, self._ready.get("action_masks"))
        buffer.open(rows, obs, actions, extras)
        return actions

    def _reward(self, buffer: Buffer) -> None:
        buffer.reward(self._rows(self._all), self._ready["rewards"])

    def _end_episodes(self, behaviour: Behaviour, buffer: Buffer, ended: np.ndarray) -> None:
        """Truncated rows are picked out, since a buffer may run its network on them."""
        batch, lost = self.engine.batch, self.ready.lost
        truncated = ended[~batch.terminals[ended]]
        if len(lost):
            truncated = np.setdiff1d(truncated, lost)
        for ending, ids in (Ending.TRUNCATED, truncated), (Ending.LOST, lost):
            if len(ids):
                place = torch.from_numpy(np.stack([self._slots[ids], ids])).to(self._device)
                final = torch.from_numpy(batch.final_observations[ids]).to(self._device)
                buffer.close(Rows(place[0], place[1], self._all[: len(ids)]), final, ending)
        self._upload(_TO_END)
        self._graphs.run("the episodes' ends", self._terminate, behaviour, buffer)

    def _terminate(self, behaviour: Behaviour, buffer: Buffer) -> None:
        final, terminals, truncations = (self._ready[name] for name in _TO_END)
        buffer.close(self._rows(terminals), final, Ending.TERMINATED)
        behaviour.reset(self._rows(terminals | truncations))

    def _rows(self, mask: Tensor) -> Rows:
        return Rows(*self._place, mask)

    def _point(self) -> None:
        """Aim `_place` at the ready rows' latest slots."""
        if self._in_place:
            self._place = int(self._slots[0]), _EVERY_ROW
        else:
            rows = self.ready.rows
            self._indices.copy_(torch.from_numpy(np.stack([self._slots[rows], rows])))

    def _upload(self, names: tuple[str, ...]) -> None:
        if self._in_place:
            return
        rows = self.ready.rows
        edges = [0, *(np.flatnonzero(np.diff(rows) != 1) + 1).tolist(), len(rows)]
        for start, stop in pairwise(edges):
            for name in self._host.keys() & names:
                run = self._host[name][rows[start] : rows[start] + stop - start]
                self._ready[name][start:stop].copy_(run, non_blocking=True)
