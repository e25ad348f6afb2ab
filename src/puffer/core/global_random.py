"""The global generators of `random`, NumPy and torch, from which some envs draw."""

import contextlib
import pickle
import random
import sys
import threading
from collections.abc import Callable, Container, Iterator
from typing import Any, NamedTuple

import numpy as np

from puffer.core.seeding import env_seeds

_SALT = 0x610BA1  # so that no stream repeats one that an env makes from the same seed
_MOST_WORDS = 1 << 20  # how far along a stream `seeded_since` looks


class _Generator(NamedTuple):
    read: Callable[[], Any]
    write: Callable[[Any], Any]
    seed: Callable[[int], Any]


def _generators() -> dict[str, _Generator]:
    found = {
        "random": _Generator(random.getstate, random.setstate, random.seed),
        "np.random": _Generator(
            lambda: np.random.get_state(legacy=False), np.random.set_state, np.random.seed
        ),
    }
    if torch := sys.modules.get("torch"):
        own = torch.default_generator
        found["torch"] = _Generator(own.get_state, own.set_state, own.manual_seed)
    return found


def states() -> dict[str, Any]:
    """Each generator's state, by the name of its module."""
    return {name: generator.read() for name, generator in _generators().items()}


def moved_since(before: dict[str, Any]) -> list[str]:
    """The generators that have been drawn from or seeded since `states` gave `before`."""
    now = states()
    return [name for name, state in before.items() if _plain(state) != _plain(now[name])]


def seeded_since(before: dict[str, Any]) -> list[str]:
    """The generators that have left the streams that they were on in `before`.

    A million draws count as leaving too.
    """
    if not before:
        return []
    now = states()
    return [name for name in moved_since(before) if not _leads_to(name, before[name], now[name])]


def follows_seed(name: str, seed: int) -> bool:
    """Whether a generator is on the stream that its own seeding function starts from `seed`."""
    generator = _generators()[name]
    with restored() as now:
        generator.seed(seed % 2**32 if name == "np.random" else seed)
        return _leads_to(name, generator.read(), now[name])


def seed_all(seed: Any, but: Container[str] = ()) -> None:
    """`seed` is an integer, or a list with one for each env."""
    seeds = env_seeds(seed, len(seed) if np.ndim(seed) else 1, 64).tolist()
    words = np.random.SeedSequence([*seeds, _SALT]).generate_state(3).tolist()
    for (name, generator), word in zip(_generators().items(), words, strict=False):
        if name not in but:
            generator.seed(word)


@contextlib.contextmanager
def restored() -> Iterator[dict[str, Any]]:
    """A context after which the generators are as they were. It gives those states."""
    before = states()
    try:
        yield before
    finally:
        _write(before)


@contextlib.contextmanager
def switched_to(other: dict[str, Any]) -> Iterator[None]:
    """A context that draws from the states in `other`, and moves them on."""
    with restored():
        _write(other)
        yield
        other.update(states())


_seeded_contexts: list[Any] = []  # the seed of each that is open


@contextlib.contextmanager
def seeded(seed: Any, but: Container[str] = ()) -> Iterator[dict[str, Any]]:
    """A context in which the generators follow from `seed`.

    It gives the caller's states, whose streams go on after it. Off the main thread it does nothing
    and gives none, since the script may be drawing at the same time.
    """
    if threading.current_thread() is not threading.main_thread():
        yield {}
        return
    with restored() as callers:
        seed_all(seed, but)
        _seeded_contexts.append(seed)
        try:
            yield callers
        finally:
            _seeded_contexts.pop()


def are_seeded() -> bool:
    return bool(_seeded_contexts)


def _write(saved: dict[str, Any]) -> None:
    generators = _generators()
    for name, state in saved.items():
        generators[name].write(state)


def _leads_to(name: str, start: Any, end: Any) -> bool:
    """Whether draws alone take a generator from the state `start` to `end`."""
    if name == "torch":
        make = sys.modules["torch"].Generator
        return bool(make().set_state(start).initial_seed() == make().set_state(end).initial_seed())
    if name == "random":
        start, end = ({"state": {"key": s[1][:-1], "pos": s[1][-1]}} for s in (start, end))
    elif {start["bit_generator"], end["bit_generator"]} != {"MT19937"}:
        return False
    stream, (first, second) = _next_words(start, _MOST_WORDS), _next_words(end, 2)
    return bool(((stream[:-1] == first) & (stream[1:] == second)).any())


def _next_words(state: dict[str, Any], count: int) -> np.ndarray:
    twister = np.random.MT19937(0)
    twister.state = {"bit_generator": "MT19937", "state": state["state"]}
    return twister.random_raw(count)


def _plain(state: Any) -> Any:
    if isinstance(state, tuple):
        return state
    return pickle.dumps(state.numpy() if hasattr(state, "numpy") else state)
