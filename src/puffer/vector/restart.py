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

from puffer.base import Infos
from puffer.batch import Batch
from puffer.emulation._loop import snapshot
from puffer.errors import EnvError
from puffer.vector import wire
from puffer.vector.crew import Crew, Part, Worker

MAX_RESTARTS = 5  # of one worker with no good step between them
_STATE = ("observations", "masks", "action_masks")  # the fields that outlast a step


def _copy(source: Batch, target: Batch, names: Iterable[str], rows: Any = ...) -> None:
    for name in names:
        if getattr(source, name) is not None:
            getattr(target, name)[rows] = getattr(source, name)[rows]


class _Ledger:
    """What the parent must know of one part to end its episodes without the worker."""

    def __init__(self, live: Batch) -> None:
        count, rows = len(live.envs), len(live.masks)
        self.live = live
        self.before = Batch(live.spec, count)  # the state before the command in flight
        self.start: tuple[Batch, Infos] | None = None  # what the lost envs begin with
        self.lost = np.zeros(count, bool)
        self.returns, self.lengths = np.zeros(rows), np.zeros(rows, np.int32)
        self.resend: Callable[[], None] | None = None  # sends the command in flight again
        self.conclude: Callable[[Infos], Infos] = list  # to be run on its reply

    def rows(self, envs: np.ndarray) -> np.ndarray:
        return np.repeat(envs, self.live.spec.agents)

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
        live.env_resets[envs] = True
        _copy(start, live, _STATE, rows)
        agents = live.spec.agents
        own = {info["agent_id"]: info for info in start_infos}
        return [
            {**own.get(row, {"env_id": row // agents, "agent_id": row}), "worker_restarted": True}
            for row in (np.flatnonzero(rows) + live.envs.start * agents).tolist()
        ]


class RestartingCrew(Crew):
    def step(self, part: Part, hold: np.ndarray | None) -> None:
        held = np.zeros(len(part.envs), bool) if hold is None else hold.copy()
        self._order(part, partial(self._send_step, part, held))

    def reset(self, part: Part, seeds: Any, options: Any, mask: np.ndarray | None) -> None:
        chosen = np.ones(len(part.envs), bool) if mask is None else mask
        if seeds is not None:
            envs = np.flatnonzero(chosen) + part.envs.start
            self._seeds[envs], self._lives[envs] = seeds[chosen], 0
        self._order(part, partial(self._send_reset, part, seeds, options, chosen))

    def finish(self, part: Part) -> Infos:
        infos = super().finish(part)
        ledger = self._ledgers[part]
        ledger.resend = None
        return ledger.conclude(infos)

    def settle(self) -> None:
        for ledger in self._ledgers.values():
            ledger.resend = None
        super().settle()

    def method(self, method: str, indices: list[int], args: tuple, kwargs: dict) -> list[Any]:
        self._check()
        results = super().method(method, indices, args, kwargs)
        if method == "set_attr":
            name, value = args[0], snapshot(args[1])
            for index in indices:
                self._attributes[index, name] = value
        return results

    def _start(self, seeds: np.ndarray) -> None:
        super()._start(seeds)
        self._ledgers = {
            part: _Ledger(self.batch.select(part.envs.start, part.envs.stop)) for part in self.parts
        }
        self._seeds = seeds.copy()  # each env's latest
        self._lives = np.zeros(len(seeds), np.uint64)  # its restarts since then
        self._restarts: Counter[Worker] = Counter()
        self._attributes: dict[tuple[int, str], Any] = {}

    def _order(self, part: Part, send: Callable[[], None]) -> None:
        ledger = self._ledgers[part]
        _copy(ledger.live, ledger.before, _STATE)
        send()
        ledger.resend = send

    def _send_step(self, part: Part, held: np.ndarray) -> None:
        ledger = self._ledgers[part]
        ending, stepped, start = ledger.lost & ~held, ~(ledger.lost | held), ledger.start
        ledger.lost &= held

        def conclude(infos: Infos) -> Infos:
            if start and ending.any():
                infos += ledger.truncate(ending, *start)
                infos.sort(key=lambda info: info["agent_id"])
            if stepped.any():
                del self._restarts[part.worker]
            ledger.count_step(stepped)
            return infos

        ledger.conclude = conclude
        super().step(part, None if stepped.all() else ~stepped)

    def _send_reset(self, part: Part, seeds: Any, options: Any, chosen: np.ndarray) -> None:
        ledger = self._ledgers[part]
        super().reset(part, seeds, options, None if chosen.all() else chosen)
        ledger.lost &= ~chosen
        ledger.forget(ledger.rows(chosen))
        ledger.conclude = list

    def _on_failure(self, worker: Worker, error: Exception) -> None:
        worker.failure = str(error)
        worker.process.kill()
        unfinished = []
        for part in worker.parts:
            ledger = self._ledgers[part]
            if ledger.resend and part.line.code in (wire.DONE, wire.WARNED):
                part.reply = part.line.receive()
            if ledger.resend and part.reply is None:
                _copy(ledger.before, ledger.live, _STATE)
                unfinished.append(ledger.resend)
        live = self.batch.select(worker.envs.start, worker.envs.stop)
        kept, every_field = Batch(live.spec, len(live.envs)), live.spec.fields()
        _copy(live, kept, every_field)
        try:
            self._replace(worker, error)
        finally:
            _copy(kept, live, every_field)
        for resend in unfinished:
            resend()
        worker.failure = None

    def _replace(self, worker: Worker, error: Exception) -> None:
        while self._restarts[worker] < MAX_RESTARTS:
            self._restarts[worker] += 1
            warnings.warn(f"restarting {worker}: {error}", RuntimeWarning, stacklevel=2)
            worker.process.release()
            try:
                self._revive(worker)
                return
            except EnvError as next_error:
                error = next_error
        worker.process.kill()
        del self._restarts[worker]
        raise EnvError(f"{worker} still fails after {MAX_RESTARTS} restarts in a row: {error}")

    def _revive(self, worker: Worker) -> None:
        # New seeds, so that the envs repeat neither their episodes nor the crash.
        seeds = self._seeds.copy()
        for env in worker.envs:
            self._lives[env] += 1
            entropy = np.random.SeedSequence([int(seeds[env]), int(self._lives[env])])
            seeds[env] = entropy.generate_state(1)[0] >> 1
        for part, structure in zip(worker.parts, self._build([worker], seeds), strict=True):
            self.structure.require_same(structure, 0, part.envs.start)
        self._attach([worker])
        for (env, name), value in self._attributes.items():
            if env in worker.envs:
                request = wire.pack_command(("set_attr", [env], (name, value), {}))
                self._ask(wire.METHOD, {worker: request})
        for part in worker.parts:
            ledger = self._ledgers[part]
            super().reset(part, part.of(seeds), None, None)
            infos = self._answer(part.line, [worker]) or []
            ledger.start = Batch(ledger.live.spec, len(part.envs)), infos
            _copy(ledger.live, ledger.start[0], _STATE)
            ledger.lost[:] = True
