"""The program that a worker process runs: it builds its envs, then obeys commands."""

import contextlib
import faulthandler
import itertools
import os
import pickle
import signal
import traceback
import warnings
from typing import Any

import numpy as np

from puffer.batch import Batch
from puffer.emulation.access import MissingAttribute
from puffer.emulation.group import Creator, EnvGroup
from puffer.emulation.structure import Options
from puffer.errors import EnvError
from puffer.vector import wire
from puffer.vector._sync import Line, Mapping, follow_parent
from puffer.vector.measure import opening
from puffer.vector.process import Mailbox


def main(
    parent_pid: int, lifeline: int, slab_fd: int, own: dict, parent: dict, has_core: bool
) -> None:
    follow_parent(parent_pid, lifeline)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)  # a background group may still print
    faulthandler.enable()
    for fd in [lifeline, slab_fd, own["fd"], parent["fd"], *own["pipe"], *parent["pipe"]]:
        os.set_inheritable(fd, False)
    Worker(Mailbox(**own), Mailbox(**parent), slab_fd, has_core).run()


class Worker:
    """Holds a group of envs for each of its lines but the last, which is for the whole worker."""

    def __init__(self, own: Mailbox, parent: Mailbox, slab_fd: int, has_core: bool) -> None:
        self._bell = own.bell()
        self._lines = own.lines(parent.bell(), is_parent=False)
        if has_core:
            self._bell.keep_company(parent.bell())
        self._progress = own.progress()
        self._slab_fd = slab_fd
        self._groups: list[EnvGroup] = []
        self._warnings: list[tuple] = []
        warnings.showwarning = self._keep_warning  # type: ignore[assignment]

    def run(self) -> None:
        bell, lines, control = self._bell, self._lines, self._lines[-1]
        ring = itertools.cycle(enumerate(lines[:-1]))  # batches are sent in this order too
        while True:
            bell.wait(lines, 1, 3600.0)
            if control.ready:
                # Steps that were sent before the command come first.
                for index, line in itertools.islice(ring, len(lines) - 1):
                    if line.ready:
                        self._serve(line, index)
                if self._serve(control, 0) == wire.CLOSE:
                    return
                continue
            for _ in range(len(lines) - 1):
                index, line = next(ring)
                if line.ready:
                    self._serve(line, index)
                    break

    def _serve(self, line: Line, group: int) -> int:
        command, payload = line.receive()
        progress = self._progress
        progress[0], progress[1] = wire.NO_ENV, command
        try:
            if command == wire.STEP:
                hold = np.frombuffer(payload, bool) if payload else None
                reply = wire.pack_infos(self._groups[group].step(hold))
            else:
                reply = self._obey(command, group, payload)
            code = wire.DONE
            if self._warnings:
                code, reply = wire.WARNED, pickle.dumps((reply, self._warnings))
                self._warnings = []
        except BaseException as error:
            code, reply = wire.FAILED, pickle.dumps(self._portable(error))
        progress[1] = wire.IDLE
        line.send(code, reply)
        return command

    def _obey(self, command: int, group: int, payload: bytes) -> bytes:
        if command == wire.CLOSE:
            for each in self._groups:
                each.close()
            return b""
        try:
            arguments = wire.unpack_command(payload)
        except Exception as error:
            what = "the env's creator" if command == wire.BUILD else "an argument"
            raise EnvError(_traced(f"a worker could not unpickle {what}", error)) from None
        if command == wire.RESET:
            return wire.pack_infos(self._groups[group].reset(*arguments))
        if command == wire.BUILD:
            return self._build(*arguments)
        if command == wire.ATTACH:
            return self._attach(*arguments)
        return self._method(*arguments)

    def _build(
        self, registry: list[bytes], recipe: bytes, cuts: list[range], seeds: Any, expected: Any
    ) -> bytes:
        wire.unpack_registry(registry)
        try:
            creators, options = wire.unpack_command(recipe)
        except Exception as error:
            what = f"the creator of env {cuts[0].start}"
            raise EnvError(_traced(f"a worker could not unpickle {what}", error)) from None
        if expected:  # first, because a spare could disturb envs that share a simulator
            _require_opening(creators[0], options, expected)
        for envs in cuts:
            own = slice(envs.start - cuts[0].start, envs.stop - cuts[0].start)
            self._groups.append(
                EnvGroup(
                    creators[own],
                    first_env=envs.start,
                    options=options,
                    seeds=seeds[own],
                    current=self._progress[:1],
                )
            )
        return wire.pack_reply([group.structure for group in self._groups])

    def _attach(self, num_envs: int) -> bytes:
        spec = self._groups[0].spec
        batch = Batch(spec, num_envs, Mapping(self._slab_fd, Batch.nbytes(spec, num_envs)))
        for group in self._groups:
            group.attach(batch.select(group.indices.start, group.indices.stop))
        return b""

    def _method(self, method: str, indices: list[int], args: tuple, kwargs: dict) -> bytes:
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

    def _portable(self, error: BaseException) -> Exception:
        """`error` as an exception that is sure to unpickle, with any traceback in its text."""
        index = self._progress[0]
        who = "a worker" if index == wire.NO_ENV else f"env {index}"
        if isinstance(error, SystemExit):
            return EnvError(_traced(f"{who} exited with code {error.code!r}", error))
        for kind in (MissingAttribute, EnvError, ValueError, TypeError, AttributeError):
            if isinstance(error, kind):
                return kind(str(error))
        return EnvError(_traced(f"{who} raised {type(error).__name__}", error))

    def _keep_warning(
        self, message: Any, category: type, filename: str, lineno: int, *_: Any
    ) -> None:
        # The parent should not have to import a module for the sake of a category.
        built_in = next(kind for kind in category.__mro__ if kind.__module__ == "builtins")
        self._warnings.append((str(message), built_in, filename, lineno))


def _require_opening(creator: Creator, options: Options | None, expected: list[int]) -> None:
    def play() -> list[int]:
        with contextlib.closing(EnvGroup([creator], options=options, seeds=[0])) as spare:
            return list(itertools.islice(opening(spare, Batch(spare.spec, 1)), len(expected)))

    with warnings.catch_warnings():  # the real envs will give the same ones
        warnings.simplefilter("ignore")
        # An env that does not repeat itself has no result for the layout to change.
        if (played := play()) != expected and played == play():
            raise EnvError(wire.PLAYS_DIFFERENTLY)


def _traced(what: str, error: BaseException) -> str:
    return f"{what}: {error}\n\n{''.join(traceback.format_exception(error)).rstrip()}"
