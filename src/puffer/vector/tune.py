"""`autotune`: measures the ways to lay an env out on this machine."""

import contextlib
from collections.abc import Callable
from typing import Any

from puffer.core.recipe import EnvSource
from puffer.errors import InvalidValue, checked_int
from puffer.util.machine import usable_cores
from puffer.vector.creators import locate
from puffer.vector.factory import make
from puffer.vector.measure import compare, stepper, timer

Layout = dict[str, Any]  # arguments of `make`


def layouts(source: EnvSource, num_envs: int) -> list[Layout]:
    """The layouts worth trying: every core, half of them, and more workers for envs that wait."""
    cores = usable_cores()
    if source.is_ocean:
        return [{"threads": count} for count in sorted({1, max(1, cores // 2), cores})]
    counts = sorted({min(num_envs, count) for count in (cores // 2, cores, 2 * cores)} - {0, 1})
    on_workers = [{"backend": "multiprocessing", "num_workers": count} for count in counts]
    return [{"backend": "serial"}, *on_workers]


def as_arguments(layout: Layout) -> str:
    return ", ".join(f"{key}={value!r}" for key, value in layout.items()).replace("'", '"')


def autotune(
    env: Any,
    batch_size: int | None = None,
    *,
    num_envs: int | None = None,
    seconds: float = 0.5,
    report: Callable[[str], Any] | None = print,
    **arguments: Any,
) -> dict[str, Any]:
    """Time each layout of `env` under random actions, and return the fastest as `make` arguments.

    Args:
        env: Whatever `make` takes.
        batch_size: The envs that the caller wants at a time. `num_envs` is then tried at one and
            two times that.
        num_envs: How many envs to run. By default, 4 and 32 for each core are tried.
        seconds: How long to time each layout for.
        report: What is given a line about each layout, or None.
        arguments: More arguments for `make`, such as `env_kwargs`. They are part of the result.
    """
    if not seconds > 0 or seconds == float("inf"):
        raise InvalidValue(f"seconds must be a finite number above 0, not {seconds!r}")
    if chosen := sorted(arguments.keys() & {"backend", "num_workers", "threads"}):
        raise InvalidValue(f"autotune chooses {chosen[0]} itself")
    source = locate(env)
    if num_envs is not None:
        sizes = [checked_int("num_envs", num_envs)]
    elif source.is_list:
        sizes = [len(source.creators)]
    elif batch_size is not None:
        size = checked_int("batch_size", batch_size)
        sizes = [size] if source.is_ocean else [size, 2 * size]  # Ocean envs step all at once
    else:
        sizes = [4 * usable_cores(), 32 * usable_cores()]
    batching = {} if batch_size is None else {"batch_size": batch_size}
    results: list[tuple[float, Layout]] = []
    for size in sizes:
        tried = [{"num_envs": size, **layout, **batching} for layout in layouts(source, size)]
        with contextlib.ExitStack() as stack:
            made = [
                stack.enter_context(make(env, **{"copy": False, **layout, **arguments}))
                for layout in tried
            ]
            timers = {index: timer(stepper(envs)) for index, envs in enumerate(made)}
            found = compare(timers, seconds)
        best = found.fastest(timers)
        results.append((found.rate(best).median, tried[best]))
        if report:
            for index, layout in enumerate(tried):
                report(f"{found.rate(index).median:>14,.0f} steps/s  {as_arguments(layout)}")
    return {**max(results, key=lambda result: result[0])[1], **arguments}
