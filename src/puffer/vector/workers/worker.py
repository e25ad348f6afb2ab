"""The program that a worker process runs: it builds its envs, then obeys commands."""

import contextlib
import faulthandler
import itertools
import os
import pickle
import warnings
from typing import Any

import numpy as np

from puffer.core import global_random
from puffer.core.batch import Batch, Spec
from puffer.core.recipe import Options
from puffer.core.tape import Tape, memory_for, tapes_in
from puffer.emulation.group import Creator, EnvGroup
from puffer.errors import EnvError, UserError
from puffer.util.spawn import formatted, portable
from puffer.vector.measure import trace_steps
from puffer.vector.workers import wire
from puffer.vector.workers._sync import Mapping, SharedChannel
from puffer.vector.workers.control_block import ControlBlock
from puffer.vector.workers.engine_group import EngineGroup
from puffer.vector.workers.hosting import RolloutHost
from puffer.vector.workers.logs import LogRelay
from puffer.vector.workers.script import Script
from puffer.vector.workers.sharing import ChangeWatch, watch_in_worker


def main(own: dict, parent: dict, slab_fd: int, has_core: bool, core: int | None) -> None:
    faulthandler.enable()
    WorkerServer(ControlBlock(**own), ControlBlock(**parent), slab_fd, has_core, core).run()


class WorkerServer:
    """Holds a group of envs for each of its channels but the last, which is for the whole worker.

    Once its envs are ready, it pins itself to `core`, if it has one.
    """

    def __init__(
        self,
        own: ControlBlock,
        parent: ControlBlock,
        slab_fd: int,
        has_core: bool,
        core: int | None,
    ) -> None:
        self._notifier = own.notifier()
        self._channels = own.channels(parent.notifier(), is_parent=False)
        if has_core:
            self._notifier.spin_with(parent.notifier())
        self._block, self._progress = own, own.progress()
        self._slab_fd, self._core = slab_fd, core
        self._groups: list[EnvGroup | EngineGroup] = []
        self._hosts: list[RolloutHost] = []
        self._tapes: list[Tape] = []
        self._first_states: dict[str, Any] = {}  # of the global generators, until a seeded reset
        self._warnings: list[tuple] = []
        self._log = LogRelay()
        self._watch: ChangeWatch | None = None
        warnings.showwarning = self._keep_warning  # type: ignore[assignment]

    def run(self) -> None:
        notifier, channels, control = self._notifier, self._channels, self._channels[-1]
        ring = itertools.cycle(enumerate(channels[:-1]))  # batches are sent in this order too
        while True:
            notifier.wait(channels, 3600.0)
            if control.ready:
                # Steps that were sent before the command come first.
                for index, channel in itertools.islice(ring, len(channels) - 1):
                    if channel.ready:
                        self._serve(channel, index)
                if self._serve(control, 0) == wire.CLOSE:
                    return
                continue
            for _ in range(len(channels) - 1):
                index, channel = next(ring)
                if channel.ready:
                    self._serve(channel, index)
                    break

    def _serve(self, channel: SharedChannel, group: int) -> int:
        command, payload = channel.receive()
        progress = self._progress
        progress[0], progress[1] = wire.NO_ENV, command
        try:
            if command == wire.STEP:
                hold = np.frombuffer(payload, bool) if payload else None
                reply = wire.pack_infos(self._groups[group].step(hold))
            else:
                reply = self._obey(command, group, payload)
            code = wire.DONE
            if self._warnings or self._log.records:
                code, reply = wire.WARNED, pickle.dumps((reply, self._warnings, self._log.take()))
                self._warnings = []
        except BaseException as error:
            failure = pickle.dumps(self._portable(error))
            code, reply = wire.FAILED, pickle.dumps((failure, [], self._log.take()))
        progress[1] = wire.IDLE
        channel.send(code, reply)
        return command

    def _obey(self, command: int, group: int, payload: bytes) -> bytes:
        if command == wire.PLAY:
            return self._play(self._hosts[group], wire.unpack_play(payload))
        if command == wire.STOP:
            return b""
        if command == wire.CLOSE:
            self._end_watch()
            for each in self._groups:
                each.close()
            return b""
        try:
            unpack = wire.unpack_reset if command == wire.RESET else wire.unpack_command
            arguments = unpack(payload)
        except Exception as error:
            what = "the env's creator" if command == wire.BUILD else "an argument"
            raise EnvError(_traced(f"a worker could not unpickle {what}", error)) from None
        if command == wire.RESET:
            seeds, options, mask, logging = arguments
            if self._watch:
                self._watch.poll()
            if logging:
                self._log.follow(logging)
            self._seed_generators(group, seeds)
            return wire.pack_infos(self._groups[group].reset(seeds, options, mask))
        if command == wire.BUILD:
            with self._log.building():
                return self._build(*arguments)
        if command == wire.ATTACH:
            return self._attach(*arguments)
        return self._method(*arguments)

    def _play(self, host: RolloutHost, request: wire.Play) -> bytes:
        if request.rooms != [len(tape.room) for tape in self._tapes]:
            memory = self._block.tape_memory(memory_for(request.rooms))
            self._tapes = tapes_in(memory, request.rooms)
        host.prepare(request)
        self._progress[1] = wire.STEP
        return pickle.dumps(host.play(request, self._tapes))

    def _should_stop(self) -> bool:
        return self._channels[-1].code in (wire.STOP, wire.CLOSE)

    def _build(
        self,
        script: Script,
        registry: list[bytes],
        packed: bytes,
        shards: list[range],
        seeds: Any,
        expected: Any,
    ) -> bytes:
        script.adopt()
        self._log.follow(script.logging)
        build_seeds = [*map(int, seeds), 0]  # so that the first episode does not repeat these draws
        global_random.seed_all(build_seeds)
        self._first_states = states = global_random.states()
        wire.unpack_registry(registry)
        try:
            creators, options, shared, opener = wire.unpack_command(packed)
        except Exception as error:
            what = f"the creator of env {shards[0].start}"
            raise EnvError(_traced(f"a worker could not unpickle {what}", error)) from None
        self._log.undo_imports()
        if expected:  # first, because a spare could disturb envs that share a simulator
            with global_random.restored():
                _require_trace(creators[0], options, expected)
        # The creator's modules may have set a seed, or have imported torch.
        global_random.seed_all(build_seeds, but=global_random.moved_since(states))
        self._log.take()  # the parent has logged these imports itself, and a spare is no real env
        for envs in shards:
            own = slice(envs.start - shards[0].start, envs.stop - shards[0].start)
            if opener and (engine := opener(creators[own], envs, seeds[own])):
                self._groups.append(EngineGroup(engine, envs))
                continue
            self._groups.append(
                EnvGroup(
                    creators[own],
                    first_env=envs.start,
                    options=options,
                    seeds=seeds[own],
                    current=self._progress[:1],
                )
            )
        script.adopt_start_method()
        self._watch = watch_in_worker(shared) if shared else None
        groups = self._groups
        is_compiled = all(isinstance(one, EngineGroup) and one.engine.is_compiled for one in groups)
        return wire.pack_reply(([group.structure for group in groups], is_compiled))

    def _seed_generators(self, group: int, seeds: Any) -> None:
        """Before a reset. The first one keeps any seed that a module, creator or call has set."""
        if group == 0 and seeds is not None:
            global_random.seed_all(seeds, but=global_random.seeded_since(self._first_states))
            self._first_states = {}

    def _attach(self, spec: Spec, num_envs: int) -> bytes:
        batch = Batch(spec, num_envs, Mapping(self._slab_fd, Batch.nbytes(spec, num_envs)))
        for group in self._groups:
            group.attach(rows := batch.select(group.indices.start, group.indices.stop))
            self._hosts.append(RolloutHost(group, rows, self._should_stop))
        if self._core is not None:  # only this thread, so those that the envs have made stay free
            with contextlib.suppress(OSError):
                os.sched_setaffinity(0, {self._core})
        return b""

    def _method(self, method: str, indices: list[int], args: tuple, kwargs: dict) -> bytes:
        if method in ("call", "set_attr"):  # the script knows what these change, and where
            self._end_watch()
        results = []
        for index in indices:
            group = next(group for group in self._groups if index in group.indices)
            if method == "render":
                results.append(group.render(index))
            else:
                results += getattr(group, method)(*args, indices=[index], **kwargs) or [None]
        try:
            return wire.pack_reply(results)
        except Exception as error:
            what = f"{method}({args[0]!r})" if args else method
            raise EnvError(
                f"the result of {what} on env {index} cannot be pickled by its worker: {error}"
            ) from None

    def _end_watch(self) -> None:
        if self._watch:
            self._watch.check()
        self._watch = None

    def _portable(self, error: BaseException) -> Exception:
        """`error` as an exception that is sure to unpickle, with any traceback in its text."""
        if isinstance(error, UserError | EnvError):
            return portable(error)
        index, command = self._progress
        env, who = (None, "a worker") if index == wire.NO_ENV else (index, f"env {index}")
        what = f"raised {type(error).__name__}"
        if isinstance(error, SystemExit):
            what = f"exited with code {error.code!r}"
        phase = wire.PHASES.get(command)
        return EnvError(_traced(f"{who} {what}", error), env=env, phase=phase, kind="raised")

    def _keep_warning(
        self, message: Any, category: type, filename: str, lineno: int, *_: Any
    ) -> None:
        # The parent should not have to import a module for the sake of a category.
        built_in = next(kind for kind in category.__mro__ if kind.__module__ == "builtins")
        self._warnings.append((str(message), built_in, filename, lineno))


def _require_trace(creator: Creator, options: Options | None, expected: list[int]) -> None:
    def play() -> list[int]:
        with contextlib.closing(EnvGroup([creator], options=options, seeds=[0])) as spare:
            return list(itertools.islice(trace_steps(spare, Batch(spare.spec, 1)), len(expected)))

    with warnings.catch_warnings():  # the real envs will give the same ones
        warnings.simplefilter("ignore")
        # An env that does not repeat itself has no result for the layout to change.
        if (played := play()) != expected and played == play():
            message = "the env plays differently in a worker"
            raise EnvError(message, phase="build", kind="plays_differently")


def _traced(what: str, error: BaseException) -> str:
    return f"{what}: {error}\n\n{formatted(error)}"
