"""In the parent: has each worker play a whole rollout, and gathers their tapes."""

import pickle
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from puffer.core.rollout_workers import Order, Played
from puffer.core.tape import Tape
from puffer.vector.workers import wire
from puffer.vector.workers.pool import WorkerPool
from puffer.vector.workers.shards import Worker
from puffer.vector.workers.transport import Transport


class RolloutDispatcher:
    """Each of the pool's workers must have one shard. `name` is the envs'."""

    def __init__(self, pool: WorkerPool, name: str) -> None:
        self._pool, self._name = pool, name
        self._player: Callable[..., Any] | None = None
        self._packed_player = b""
        self._has_player: dict[Worker, Transport] = {}  # through which each was last sent it
        # This rollout's tapes, for each process that a worker has had in it.
        self._attempts: dict[Worker, list[list[Tape]]] = {}

    def play(self, order: Order, has_masks: bool) -> tuple[list[Played], int | None]:
        """Also the first env, if any, that gave its first action mask and so ended the rollout."""
        pool, shared = self._pool, pickle.dumps(order.shared)
        if order.player is not self._player:
            self._player, self._has_player = order.player, {}
            all_envs = len(pool.batch.envs)
            self._packed_player = pickle.dumps((self._name, all_envs, has_masks, order.player))
        self._attempts = {worker: [] for worker in pool.workers}
        try:
            for worker in pool.begin_rollouts():
                own = pickle.dumps(order.own[worker.index])
                request = wire.Play(list(order.rooms[worker.index]), None, shared, own, None)
                send = partial(self._send, worker, request)
                pool.start_rollout(worker.shards[0], send, partial(self._has_stepped, worker))
            replies = self._gather()
        except BaseException:
            self._has_player = {}
            pool.stop_rollouts()
            raise
        late = min((env for _, env in replies.values() if env is not None), default=None)
        return [Played(self._frames(worker), replies[worker][0]) for worker in pool.workers], late

    def _send(self, worker: Worker, request: wire.Play, is_restart: bool) -> None:
        attempts, transport = self._attempts[worker], worker.transport
        if is_restart:
            places = range(len(request.rooms))
            done = [sum(tapes[place].steps for tapes in attempts) for place in places]
            request = request._replace(done=done)
        if self._has_player.get(worker) is not transport:
            self._has_player[worker] = transport
            request = request._replace(player=self._packed_player)
        attempts.append(transport.blank_tapes(request.rooms))
        worker.shards[0].channel.send(wire.PLAY, wire.pack_play(request))

    def _has_stepped(self, worker: Worker) -> bool:
        return any(tape.steps for tape in self._attempts[worker][-1])

    def _gather(self) -> dict[Worker, tuple[Any, int | None]]:
        pool, replies = self._pool, {}
        waiting = pool.shards
        while waiting:
            for shard in pool.wait_for_rollouts(waiting):
                if (reply := pool.take_rollout(shard)) is not None:
                    replies[shard.worker] = reply
            waiting = [shard for shard in waiting if shard.worker not in replies]
        return replies

    def _frames(self, worker: Worker) -> list[np.ndarray]:
        pieces = zip(*self._attempts[worker], strict=True)
        return [
            np.concatenate([tape.frames for tape in tapes]) if len(tapes) > 1 else tapes[0].frames
            for tapes in pieces
        ]
