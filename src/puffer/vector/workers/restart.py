"""`on_failure="restart"`: workers that are replaced when they fail.

A new worker resets its envs at once, but those first observations are set aside, and the batch
goes on showing the last good ones. The envs are then *lost*. A lost env is held still for its next
step, which is made to look like a truncation that leads to the new episode.
"""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from puffer.core.batch import Batch
from puffer.core.engine import Infos
from puffer.emulation._loop import snapshot
from puffer.errors import EnvError
from puffer.vector.workers import wire
from puffer.vector.workers.shards import Shard, Worker

MAX_RESTARTS = 5  # of one worker with no good step between them
_STATE = ("observations", "masks", "action_masks")  # the fields that outlast a step

Attributes = dict[tuple[int, str], Any]  # the values given by `set_attr`, by env and name
# Gives a worker a new process, from a seed for each of the pool's envs and its own envs'
# attributes. Returns the infos of each shard's first reset.
Respawn = Callable[[Worker, np.ndarray, Attributes], list[Infos]]


def _copy(source: Batch, target: Batch, names: Iterable[str], rows: Any = ...) -> None:
    for name in names:
        if getattr(source, name) is not None:
            getattr(target, name)[rows] = getattr(source, name)[rows]


class EpisodeTracker:
    """What the parent must know of one shard to end its episodes without the worker."""

    def __init__(self, live: Batch, lost_rows: np.ndarray) -> None:
        count, rows = len(live.envs), len(live.masks)
        self.live = live
        self.before = Batch(live.spec, count)  # the state before the command in flight
        self.start: tuple[Batch, Infos] | None = None  # what the lost envs begin with
        self.lost = np.zeros(count, bool)
        self.lost_rows = lost_rows[live.envs.start * live.spec.agents :][:rows]
        self.returns, self.lengths = np.zeros(rows), np.zeros(rows, np.int32)
        self.resend: Callable[[], None] | None = None  # sends the command in flight again
        self.conclude: Callable[[Infos], Infos] = list  # to be run on its reply
        self.has_stepped: Callable[[], bool] = bool  # whether that command has had a good step

    def rows(self, envs: np.ndarray) -> np.ndarray:
        return envs.repeat(self.live.spec.agents)

    def count_step(self, stepped: np.ndarray) -> None:
        live = self.live
        self.lengths += self.before.masks & self.rows(stepped)
        self.returns += live.rewards
        self.forget(live.terminals | live.truncations | self.rows(live.env_resets))

    def forget(self, rows: np.ndarray) -> None:
        self.returns[rows] = self.lengths[rows] = 0

    def truncate(self, envs: np.ndarray, start: Batch, start_infos: Infos) -> Infos:
        """End the open episodes of `envs`, and move them to `start`."""
        live, rows = self.live, self.rows(envs)
        live.truncations[rows] = (live.masks | (self.lengths > 0))[rows]
        live.final_observations[rows] = live.observations[rows]
        live.episode_returns[rows] = self.returns[rows]
        live.episode_lengths[rows] = self.lengths[rows]
        live.env_resets[envs] = self.lost_rows[rows] = True
        _copy(start, live, _STATE, rows)
        agents = live.spec.agents
        own = {info["agent_id"]: info for info in start_infos}
        return [
            {**own.get(row, {"env_id": row // agents, "agent_id": row}), "worker_restarted": True}
            for row in (np.flatnonzero(rows) + live.envs.start * agents).tolist()
        ]


class RestartPolicy:
    """Sends a pool's steps and resets, so that it can send them again after a restart.

    `lost_rows` is set for each row whose latest result is the truncation of a lost env.
    """

    def __init__(
        self, batch: Batch, shards: list[Shard], seeds: np.ndarray, respawn: Respawn
    ) -> None:
        self.lost_rows = np.zeros(len(batch.masks), bool)
        self._batch, self._respawn = batch, respawn
        self._trackers = {
            shard: EpisodeTracker(batch.select(shard.envs.start, shard.envs.stop), self.lost_rows)
            for shard in shards
        }
        self._seeds = seeds.copy()  # each env's latest
        self._lives = np.zeros(len(seeds), np.uint64)  # its restarts since then
        self._restarts: Counter[Worker] = Counter()
        self._attributes: Attributes = {}

    def step(self, shard: Shard, hold: np.ndarray | None) -> None:
        """Start a step. `hold` has an entry for each of the shard's envs."""
        held = np.zeros(len(shard.envs), bool) if hold is None else hold.copy()
        self._send(shard, partial(self._send_step, shard, held))

    def reset(self, shard: Shard, seeds: Any, options: Any, mask: np.ndarray | None) -> None:
        """Start a reset. `seeds` and `mask` have an entry for each of the shard's envs."""
        chosen = np.ones(len(shard.envs), bool) if mask is None else mask
        if seeds is not None:
            envs = np.flatnonzero(chosen) + shard.envs.start
            self._seeds[envs], self._lives[envs] = seeds[chosen], 0
        self._send(shard, partial(self._send_reset, shard, seeds, options, chosen))

    def play(
        self, shard: Shard, send: Callable[[bool], None], has_stepped: Callable[[], bool]
    ) -> None:
        """Start a whole rollout. Its tapes, and not the batch, show where lost envs begin anew."""
        self._send(shard, partial(self._send_play, shard, send))
        self._trackers[shard].has_stepped = has_stepped

    def conclude(self, shard: Shard, infos: Infos) -> Infos:
        """Take in the reply to a step or a reset, and return its infos with those of lost envs."""
        tracker = self._trackers[shard]
        tracker.resend = None
        tracker.lost_rows.fill(False)
        return tracker.conclude(infos)

    def abandon(self) -> None:
        """The commands in flight are no longer wanted."""
        for tracker in self._trackers.values():
            tracker.resend = None

    def remember(self, indices: list[int], name: str, value: Any) -> None:
        """Set this attribute again whenever one of these envs is replaced."""
        value = snapshot(value)
        for index in indices:
            self._attributes[index, name] = value

    def recover(self, worker: Worker, error: Exception) -> None:
        """Replace `worker`, keep its rows as they were, and send its unfinished commands again."""
        worker.failure = EnvError(str(error))  # which stands if a Ctrl-C cuts this short
        worker.transport.kill()
        unfinished = []
        for shard in worker.shards:
            tracker = self._trackers[shard]
            if tracker.resend and tracker.has_stepped():
                del self._restarts[worker]
            if tracker.resend and shard.channel.code in (wire.DONE, wire.WARNED):
                shard.reply = shard.channel.receive()
            if tracker.resend and shard.reply is None:
                _copy(tracker.before, tracker.live, _STATE)
                unfinished.append(tracker.resend)
        live = self._batch.select(worker.envs.start, worker.envs.stop)
        kept, every_field = Batch(live.spec, len(live.envs)), live.spec.fields()
        _copy(live, kept, every_field)
        try:
            self._replace(worker, error)
        finally:
            _copy(kept, live, every_field)
        for resend in unfinished:
            resend()
        worker.failure = None

    def _send(self, shard: Shard, send: Callable[[], None]) -> None:
        tracker = self._trackers[shard]
        _copy(tracker.live, tracker.before, _STATE)
        send()
        tracker.resend, tracker.has_stepped = send, bool

    def _send_step(self, shard: Shard, held: np.ndarray) -> None:
        tracker = self._trackers[shard]
        ending, stepped, start = tracker.lost & ~held, ~(tracker.lost | held), tracker.start
        tracker.lost &= held

        def conclude(infos: Infos) -> Infos:
            if start and ending.any():
                infos += tracker.truncate(ending, *start)
                infos.sort(key=lambda info: info["agent_id"])
            if stepped.any():
                del self._restarts[shard.worker]
            tracker.count_step(stepped)
            return infos

        tracker.conclude = conclude
        shard.channel.send(wire.STEP, wire.pack_step(None if stepped.all() else ~stepped))

    def _send_reset(self, shard: Shard, seeds: Any, options: Any, chosen: np.ndarray) -> None:
        tracker, mask = self._trackers[shard], None if chosen.all() else chosen
        shard.channel.send(wire.RESET, wire.pack_reset(seeds, options, mask))
        tracker.lost &= ~chosen
        tracker.forget(tracker.rows(chosen))
        tracker.conclude = list

    def _send_play(self, shard: Shard, send: Callable[[bool], None]) -> None:
        tracker, is_restart = self._trackers[shard], bool(self._trackers[shard].lost.any())
        if tracker.start and is_restart:
            _copy(tracker.start[0], tracker.live, _STATE, tracker.rows(tracker.lost))
        tracker.lost[:] = False
        tracker.returns[:] = tracker.lengths[:] = 0  # we will not see these steps

        def conclude(infos: Infos) -> Infos:
            del self._restarts[shard.worker]
            return infos

        tracker.conclude = conclude
        send(is_restart)

    def _replace(self, worker: Worker, error: Exception) -> None:
        while self._restarts[worker] < MAX_RESTARTS:
            self._restarts[worker] += 1
            warnings.warn(f"restarting {worker}: {error}", RuntimeWarning, stacklevel=2)
            try:
                self._restart(worker)
                return
            except EnvError as next_error:
                error = next_error
        worker.transport.kill()
        del self._restarts[worker]
        message = f"{worker} still fails after {MAX_RESTARTS} restarts in a row: {error}"
        if isinstance(error, EnvError):
            raise EnvError(message, env=error.env, phase=error.phase, kind=error.kind)
        raise EnvError(message)

    def _restart(self, worker: Worker) -> None:
        # New seeds, so that the envs repeat neither their episodes nor the crash.
        seeds = self._seeds.copy()
        for env in worker.envs:
            self._lives[env] += 1
            entropy = np.random.SeedSequence([int(seeds[env]), int(self._lives[env])])
            seeds[env] = entropy.generate_state(1)[0] >> 1
        own = {key: value for key, value in self._attributes.items() if key[0] in worker.envs}
        for shard, infos in zip(worker.shards, self._respawn(worker, seeds, own), strict=True):
            tracker = self._trackers[shard]
            tracker.start = Batch(tracker.live.spec, len(shard.envs)), infos
            _copy(tracker.live, tracker.start[0], _STATE)
            tracker.lost[:] = True
