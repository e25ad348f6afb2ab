"""What passes between the parent and a worker: the codes of messages, and their pickled bodies."""

import contextlib
import functools
import io
import linecache
import marshal
import os
import pickle
import sys
import types
import warnings
import weakref
from typing import Any, NamedTuple

import cloudpickle
import gymnasium
import numpy as np

from puffer.core.batch import Batch
from puffer.core.engine import Infos
from puffer.errors import EnvError, InvalidType, Phase
from puffer.vector.workers import _plain, logs

# Commands. The last three go to one shard of a worker's envs. IDLE is only a worker's progress.
# PLAY is for a whole rollout, which STOP or CLOSE cuts short.
IDLE, BUILD, ATTACH, METHOD, CLOSE, STOP, RESET, STEP, PLAY = range(9)
PHASES: dict[int, Phase] = {BUILD: "build", ATTACH: "build", RESET: "reset", STEP: "step"}
NO_ENV = -1  # a worker's progress until the command reaches an env
# Replies. WARNED wraps the payload of DONE together with the warnings and the log records that
# came up on the way, and FAILED wraps an error in the same way.
DONE, WARNED, FAILED = range(3)

_SHOWN: dict = {}  # the warnings module's record of what it need not repeat

# Classes that the parent sent by value, such as those of __main__, under their id in the parent.
# Were one sent back by value, cloudpickle would overwrite the original's methods with copies.
_SENT: weakref.WeakValueDictionary[int, type] = weakref.WeakValueDictionary()
_RECEIVED: dict[type, int] = {}


def _sent_class(key: int) -> type:
    return _SENT[key]


@functools.lru_cache(maxsize=256)
def _is_importable(module: types.ModuleType) -> bool:
    """False for a module that was loaded from a file which a new interpreter would not find."""
    top = module.__name__.partition(".")[0]
    if top == "__main__" or not getattr(module, "__file__", None):
        return True
    return any(finder.find_spec(top, None) for finder in sys.meta_path)


def _main_globals() -> dict[str, Any]:
    return vars(sys.modules["__main__"])


class _MainGlobals:
    """Unpickles as the namespace of the worker's own __main__."""

    def __reduce__(self) -> Any:
        return _main_globals, ()


class _CommandPickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, cleanup: contextlib.ExitStack) -> None:
        super().__init__(file)
        self.classes: dict[int, type] = {}
        self.members: dict[str, Any] = {}  # functions and classes, by their names in __main__
        self.files: set[str] = set()  # of the code that is sent by value
        self._cleanup = cleanup
        self._checked = set(cloudpickle.list_registry_pickle_by_value())

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, types.CodeType):  # cloudpickle would drop the name of its file
            self.files.add(value.co_filename)
            return marshal.loads, (marshal.dumps(value),)
        if not isinstance(value, type | types.FunctionType):
            return super().reducer_override(value)
        name = value.__qualname__
        if value.__module__ == "__main__" and _main_globals().get(name, self) is value:
            self.members[name] = value
        if value.__module__ not in self._checked:
            self._checked.add(value.__module__)
            module = sys.modules.get(value.__module__)
            if module and module.__name__ == value.__module__ and not _is_importable(module):
                cloudpickle.register_pickle_by_value(module)
                self._cleanup.callback(cloudpickle.unregister_pickle_by_value, module)
        reduced = super().reducer_override(value)
        if isinstance(value, type) and reduced is not NotImplemented:
            self.classes[id(value)] = value
        return reduced


class _ReplyPickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type) and value in _RECEIVED:
            return _sent_class, (_RECEIVED[value],)
        return super().reducer_override(value)


def pack_command(value: Any, *, is_build: bool = False) -> bytes:
    """With `is_build`, the script's functions get the worker's __main__ for their globals.

    Pickle finds a function by its name there, as an env's own process pool needs. Later commands
    have globals of their own, so that they overwrite none that an env has set.
    """
    file = io.BytesIO()
    with contextlib.ExitStack() as cleanup:
        pickler = _CommandPickler(file, cleanup)
        if is_build:
            pickler.globals_ref[id(_main_globals())] = _MainGlobals()
        pickler.dump(value)
        sources = _sources(pickler.files) if is_build else {}
        # This shares the memo, so nothing is written twice.
        pickler.dump((dict(pickler.classes), dict(pickler.members), sources, is_build))
    _SENT.update(pickler.classes)
    return file.getvalue()


def _sources(files: set[str]) -> dict[str, list[str]]:
    """The lines that a worker may not find: a notebook's cells, and the script on another node."""
    script = _main_globals().get("__file__")
    return {
        one: linecache.getlines(one) for one in files if one == script or not os.path.isfile(one)
    }


def unpack_command(payload: bytes) -> Any:
    unpickler = pickle.Unpickler(io.BytesIO(payload))
    value = unpickler.load()
    classes, members, sources, is_build = unpickler.load()
    _RECEIVED.update({kind: key for key, kind in classes.items()})
    main = _main_globals()
    main.update({name: one for name, one in members.items() if is_build or name not in main})
    for file, lines in sources.items():
        linecache.cache[file] = (sum(map(len, lines)), None, lines, file)  # None: it never expires
    return value


def pack_attach(batch: Batch) -> bytes:
    return pack_command((batch.spec, len(batch.envs)))


def pack_method(method: str, indices: list[int], args: tuple, kwargs: dict) -> bytes:
    return _pack_given(f"the arguments of {method}", (method, indices, args, kwargs))


def pack_step(hold: np.ndarray | None) -> bytes:
    return b"" if hold is None else hold.tobytes()


def pack_reset(seeds: np.ndarray | None, options: Any, mask: np.ndarray | None) -> bytes:
    """The mask is packed apart, so that `moved_envs` need not unpickle the user's options.

    A reset of every env also brings the worker's logging up to date.
    """
    logging = logs.LogSettings.current() if mask is None else None
    return pickle.dumps((mask, logging, _pack_given("the options of reset", (seeds, options))))


def unpack_reset(payload: bytes) -> tuple[Any, Any, np.ndarray | None, logs.LogSettings | None]:
    mask, logging, rest = pickle.loads(payload)
    seeds, options = unpack_command(rest)
    return seeds, options, mask, logging


class Play(NamedTuple):
    """One worker's part of an `Order`. The learner's objects are pickled apart."""

    rooms: list[int]
    player: bytes | None  # None if the worker has it
    shared: bytes
    own: bytes
    done: list[int] | None


def pack_play(request: Play) -> bytes:
    return pickle.dumps(tuple(request))


def unpack_play(payload: bytes) -> Play:
    return Play(*pickle.loads(payload))


def moved_envs(command: int, payload: bytes) -> np.ndarray | None:
    """Which of a shard's envs a command moves. None means all."""
    if command == PLAY or not payload:
        return None
    if command == RESET:
        return pickle.loads(payload)[0]
    return ~np.frombuffer(payload, bool)


def _pack_given(what: str, value: Any) -> bytes:
    try:
        return pack_command(value)
    except Exception as error:
        raise InvalidType(f"{what} cannot be pickled to reach the workers: {error}") from error


def pack_reply(value: Any) -> bytes:
    file = io.BytesIO()
    _ReplyPickler(file).dump(value)
    return file.getvalue()


def unpack_reply(code: int, payload: bytes) -> Any:
    """The value in a reply, or None if it has none. Its warnings and records come out here."""
    if code != DONE:
        payload, caught, records = pickle.loads(payload)
        logs.deliver(records)
        for message, category, filename, line in caught:
            warnings.warn_explicit(message, category, filename, line, registry=_SHOWN)
    if not payload.startswith(pickle.PROTO):
        return _plain.decode(payload) if payload else None
    try:
        return pickle.loads(payload)
    except Exception as error:
        raise EnvError(f"a value that an env returned cannot be unpickled: {error!r}") from error


def discard_reply(code: int, payload: bytes) -> None:
    """Its value is no longer wanted, but its records may say what went wrong."""
    if code != DONE:
        logs.deliver(pickle.loads(payload)[2])


def pack_infos(infos: Infos) -> bytes:
    """The reply to a step or a reset. A value that cannot be pickled travels as its repr."""
    if not infos:
        return b""
    try:
        return _plain.encode(infos) or pack_reply(infos)
    except Exception:
        return pack_reply([_picklable(info, f"env {info['env_id']}'s info") for info in infos])


def _picklable(value: Any, where: str, depth: int = 0) -> Any:
    try:
        pack_reply(value)
    except Exception as error:
        if type(value) is dict and depth < 8:  # a dict may hold itself
            return {
                _picklable(key, f"a key of {where}"): _picklable(
                    item, f"{where}[{key!r}]", depth + 1
                )
                for key, item in value.items()
            }
        warnings.warn(f"{where} cannot be pickled ({error}), so its repr is sent", stacklevel=1)
        return repr(value)
    return value


def pack_registry() -> list[bytes]:
    """Gymnasium's registry, less what cannot be pickled: that matters only if it is asked for."""
    packed = []
    for spec in list(gymnasium.registry.values()):
        with contextlib.suppress(Exception):
            module, _, name = str(spec.entry_point).partition(":")
            named = _main_globals().get(name) if module == "__main__" else None  # must travel too
            packed.append(pack_command((spec, named), is_build=True))
    return packed


def unpack_registry(packed: list[bytes]) -> None:
    for payload in packed:
        with contextlib.suppress(Exception):
            spec, _ = unpack_command(payload)
            gymnasium.registry[spec.id] = spec
    # A package that the parent had imported registers its ids again when the worker imports it.
    warnings.filterwarnings("ignore", ".*Overriding environment")
