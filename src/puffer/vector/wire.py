"""What passes between the parent and a worker: the codes of messages, and their pickled bodies."""

import contextlib
import functools
import io
import pickle
import sys
import types
import warnings
import weakref
from typing import Any

import cloudpickle
import gymnasium

from puffer.base import Infos
from puffer.errors import EnvError
from puffer.vector import _plain

# Commands. The last two go to one group of a worker's envs. IDLE is only ever a worker's progress.
IDLE, BUILD, ATTACH, METHOD, CLOSE, RESET, STEP = range(7)
NO_ENV = -1  # a worker's progress until the command reaches an env
# Replies. WARNED wraps the payload of DONE together with the warnings raised on the way.
DONE, WARNED, FAILED = range(3)
PLAYS_DIFFERENTLY = "plays differently in a worker"  # why BUILD may fail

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


class _CommandPickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, cleanup: contextlib.ExitStack) -> None:
        super().__init__(file)
        self.classes: dict[int, type] = {}
        self._cleanup = cleanup
        self._checked = set(cloudpickle.list_registry_pickle_by_value())

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type | types.FunctionType) and value.__module__ not in self._checked:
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


def pack_command(value: Any) -> bytes:
    file = io.BytesIO()
    with contextlib.ExitStack() as cleanup:
        pickler = _CommandPickler(file, cleanup)
        pickler.dump(value)
        pickler.dump(dict(pickler.classes))  # shares the memo, so no class is written twice
    _SENT.update(pickler.classes)
    return file.getvalue()


def unpack_command(payload: bytes) -> Any:
    unpickler = pickle.Unpickler(io.BytesIO(payload))
    value = unpickler.load()
    _RECEIVED.update({kind: key for key, kind in unpickler.load().items()})
    return value


def pack_reply(value: Any) -> bytes:
    file = io.BytesIO()
    _ReplyPickler(file).dump(value)
    return file.getvalue()


def unpack_reply(code: int, payload: bytes) -> Any:
    """The value in a reply, or None if it has none. The worker's warnings are raised here."""
    if code == WARNED:
        payload, caught = pickle.loads(payload)
        for message, category, filename, line in caught:
            warnings.warn_explicit(message, category, filename, line, registry=_SHOWN)
    if not payload.startswith(pickle.PROTO):
        return _plain.decode(payload) if payload else None
    try:
        return pickle.loads(payload)
    except Exception as error:
        raise EnvError(f"a value that an env returned cannot be unpickled: {error!r}") from error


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
            packed.append(pack_command(spec))
    return packed


def unpack_registry(packed: list[bytes]) -> None:
    for payload in packed:
        with contextlib.suppress(Exception):
            spec = unpack_command(payload)
            gymnasium.registry[spec.id] = spec
    # A package that the parent had imported registers its ids again when the worker imports it.
    warnings.filterwarnings("ignore", ".*Overriding environment")
