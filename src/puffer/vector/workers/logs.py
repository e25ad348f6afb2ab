"""Carries the log records of a worker's envs to the script's handlers.

A worker's logger gets the level of the script's, and a handler that stands in for the script's
handlers. Where the script has none, the worker handles a record itself, at once. A logger to
which an env has given a handler of its own gets no stand-in.
"""

import contextlib
import logging
import os
import pickle
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

Fields = dict[str, Any]  # the attributes of a LogRecord
_NEVER = sys.maxsize  # a level that no record has
_PLAIN = (str, int, float, bool, type(None))


class LoggerSettings(NamedTuple):
    level: int = logging.NOTSET
    propagate: bool = True
    disabled: bool = False
    handlers: tuple[tuple[str, int], ...] = ()  # the identity and the level of each
    is_plain: bool = True  # False for a subclass of Logger, which its own module must make


class LogSettings(NamedTuple):
    """How a process has set up logging. `loggers` leaves out those that are as new."""

    loggers: dict[str, LoggerSettings]
    disabled_up_to: int  # as `logging.disable` has set it

    @classmethod
    def current(cls) -> "LogSettings":
        root = logging.getLogger()
        loggers = {
            name: LoggerSettings(
                one.level,
                one.propagate,
                one.disabled,
                tuple((_identity(handler), _least_level(handler)) for handler in one.handlers),
                one is root or type(one) is logging.Logger,
            )
            for name, one in [("", root), *root.manager.loggerDict.items()]
            if isinstance(one, logging.Logger)
            and (one.level or one.handlers or one.disabled or not one.propagate)
        }
        return cls(loggers, root.manager.disable)


def _identity(handler: logging.Handler) -> str:
    """What is the same for the handlers that one line of a module makes in two processes."""
    return f"{type(handler).__qualname__} {getattr(handler, 'baseFilename', '')}"


def _least_level(handler: logging.Handler) -> int:
    return _NEVER if isinstance(handler, logging.NullHandler) else handler.level


def deliver(records: list[Fields]) -> None:
    """In the parent: handle a worker's records."""
    for fields in records:
        logging.getLogger(fields["name"]).handle(logging.makeLogRecord(fields))


class LogRelay:
    """In a worker: keeps `records` for the next reply."""

    def __init__(self) -> None:
        self.records: list[Fields] = []
        self._settings = LogSettings({}, logging.NOTSET)
        self._latest: logging.LogRecord | None = None
        self._pid = os.getpid()
        self._last_resort = logging.lastResort
        self._is_building = False

    @contextlib.contextmanager
    def building(self) -> Iterator[None]:
        """A context in which no logger has a stand-in, and records without a handler are kept.

        `basicConfig` and many envs add their handler only to a logger that has none.
        """
        self._is_building, logging.lastResort = True, _RelayHandler(self, logging.NOTSET)
        try:
            yield
        finally:
            self._is_building, logging.lastResort = False, self._last_resort
        self.undo_imports()

    def follow(self, settings: LogSettings) -> None:
        """Take on what the script has changed since the last call. An env's own changes stay."""
        old, new = self._settings.loggers, settings.loggers
        for name in old.keys() | new.keys():
            if old.get(name) != new.get(name):
                self._set_up(name, new.get(name, LoggerSettings()))
        if settings.disabled_up_to != self._settings.disabled_up_to:
            logging.disable(settings.disabled_up_to)
        self._settings = settings

    def undo_imports(self) -> None:
        """The script set up its loggers after their modules did, whereas a worker imports last.

        A default level is left alone, since an env's constructor may have changed it.
        """
        for name, settings in self._settings.loggers.items():
            self._set_up(name, settings, after_imports=True)

    def take(self) -> list[Fields]:
        taken = self.records[:]
        del self.records[: len(taken)]  # an env's thread may have added more
        return taken

    def keep(self, record: logging.LogRecord) -> None:
        if record is self._latest:  # it has reached a second logger that has handlers
            return
        self._latest = record
        if os.getpid() == self._pid:
            self.records.append(_fields(record))
        elif self._last_resort and record.levelno >= self._last_resort.level:
            self._last_resort.handle(record)  # an env's fork sends no replies

    def _set_up(self, name: str, settings: LoggerSettings, after_imports: bool = False) -> None:
        known = logging.getLogger().manager.loggerDict
        if not settings.is_plain and not isinstance(known.get(name), logging.Logger):
            return
        logger = logging.getLogger(name)
        replaced = [one for one in logger.handlers if _is_replaced(one, name, settings)]
        has_own = any(one not in replaced and _least_level(one) < _NEVER for one in logger.handlers)
        if has_own and after_imports:
            return
        # A root handler that is replaced came from a `basicConfig`, which may have set a level.
        keep_level = after_imports and not (settings.level if name else replaced)
        if not keep_level and logger.level != settings.level:  # setting it visits every logger
            logger.setLevel(settings.level)
        logger.propagate, logger.disabled = settings.propagate, settings.disabled
        if self._is_building:
            return
        for handler in replaced:
            if not has_own or isinstance(handler, _RelayHandler):
                logger.removeHandler(handler)
        if settings.handlers and not has_own:
            logger.addHandler(_RelayHandler(self, min(level for _, level in settings.handlers)))


def _is_replaced(handler: logging.Handler, name: str, settings: LoggerSettings) -> bool:
    """Whether the script's handlers do the work of this one, which the logger `name` has."""
    if not name and settings.handlers and type(handler) is logging.StreamHandler:
        return handler.stream in (sys.stdout, sys.stderr)  # even `logging.info` adds such a one
    return isinstance(handler, _RelayHandler) or _identity(handler) in dict(settings.handlers)


class _RelayHandler(logging.Handler):
    def __init__(self, relay: LogRelay, level: int) -> None:
        super().__init__(level)
        self._relay = relay

    def emit(self, record: logging.LogRecord) -> None:
        try:
            self._relay.keep(record)
        except Exception:  # as in any handler, a bad format is reported and not raised
            self.handleError(record)


def _fields(record: logging.LogRecord) -> Fields:
    """Formatted now, because the arguments may change before the reply is sent."""
    fields = vars(record) | {"msg": record.getMessage(), "args": None, "exc_info": None}
    if record.exc_info and not record.exc_text:
        fields["exc_text"] = logging.Formatter().formatException(record.exc_info)
    return {key: one if type(one) in _PLAIN else _copied(one) for key, one in fields.items()}


def _copied(value: Any) -> Any:
    try:
        return pickle.loads(pickle.dumps(value))
    except Exception:
        return repr(value)
