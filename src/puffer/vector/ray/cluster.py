"""Reaching a Ray cluster, and what fits on it. Ray is never started unless that is asked for."""

import contextlib
import importlib.util
import logging
import math
import numbers
import os
import socket
import time
import urllib.parse
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from puffer.errors import InvalidType, InvalidValue

ANSWER_WITHIN = 5.0  # seconds; Ray by itself retries a dead address for many minutes
_SUSPECT_FOR = 60.0  # seconds, which is about how long Ray may take to declare a node dead
_HTTP2_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0"  # with empty settings

_ours: list[str] = []  # if we made the connection: its address, once for each user


@contextlib.contextmanager
def connected(address: str | None) -> Iterator[None]:
    """Be connected to Ray. A connection that is made here ends with its last user."""
    if address is not None and not isinstance(address, str):
        raise InvalidType(f'address must be a string such as "host:6379", not {address!r}')
    if importlib.util.find_spec("ray") is None:
        raise InvalidValue("this needs Ray: run `pip install ray`")
    import ray

    if not ray.is_initialized():
        _ours.clear()
        address = _connect(address)
    else:
        current = [ray.get_runtime_context().gcs_address, *_ours[:1]]
        if address not in (None, "auto", *current):
            raise InvalidValue(
                f"address={address!r}, but this process is already connected to Ray at "
                f"{current[0]}; leave out the address, or call ray.shutdown() first"
            )
        if not _ours:
            yield
            return
        address = _ours[0]
    _ours.append(address)
    job = _job()
    try:
        yield
    finally:
        if _job() == job:  # or the caller has since made a connection of their own
            _ours.pop()
            if not _ours:
                ray.shutdown()


def _job() -> Any:
    import ray

    context = ray.get_runtime_context() if ray.is_initialized() else None
    return context and (context.gcs_address, context.get_job_id())


def _connect(address: str | None) -> str:
    import ray

    if address is None:
        raise InvalidValue(
            'there is no Ray cluster to use. Give address="host:port" for a running one or '
            'address="local" to start one here, or call ray.init first'
        )
    options: dict[str, Any] = {}
    if address == "local":
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        # Without a count of TPUs, Ray may ask a cloud's metadata server for one.
        options = {"include_dashboard": False, "resources": {"TPU": 0}}
    elif address != "auto":
        _require_answer(address)
    ray.init(address=address, logging_level=logging.WARNING, **options)
    return address


def _require_answer(address: str) -> None:
    try:
        url = urllib.parse.urlsplit(address if "://" in address else f"//{address}")
        host, port = url.hostname, url.port or (10001 if url.scheme == "ray" else None)
    except ValueError:
        host = port = None
    if not host or not port:
        raise InvalidValue(f'address must be "host:port", "auto" or "local", not {address!r}')
    try:
        with socket.create_connection((host, port), ANSWER_WITHIN) as peer:
            peer.sendall(_HTTP2_GREETING)
            with contextlib.suppress(ConnectionResetError):  # as a head that wants TLS may
                if peer.recv(1).isalpha():  # a frame starts with its length, not with text
                    raise OSError("another kind of server did, perhaps Ray's dashboard")
    except OSError as error:
        raise ConnectionError(
            f"no Ray cluster answered at {address} ({error.strerror or error}); "
            "`ray start --head` prints the address to use"
        ) from None


def checked_resources(resources: Any) -> dict[str, float]:
    """What one actor needs, under Ray's names. It has one CPU unless `resources` says otherwise."""
    if resources is not None and not isinstance(resources, Mapping):
        raise InvalidType(f'resources must be a dict such as {{"GPU": 0.5}}, not {resources!r}')
    needs = {"CPU": 1.0}
    for name, amount in (resources or {}).items():
        is_number = isinstance(amount, numbers.Real) and not isinstance(amount, bool)
        if not isinstance(name, str) or not is_number or not 0 <= amount < math.inf:
            raise InvalidValue(f"resources must map names to amounts, not {name!r} to {amount!r}")
        needs[name] = float(amount)
    return {name: amount for name, amount in needs.items() if amount}


def room_for(needs: Mapping[str, float], count: int = 1) -> int:
    """How many actors with these needs the live nodes can hold. Fewer than `count` is an error."""
    nodes = _live_nodes().values()
    room = sum(_fitting(needs, node) for node in nodes) if needs else max(count, len(nodes))
    if room < count:
        totals = {name: sum(node.get(name, 0) for node in nodes) for name in needs}
        raise InvalidValue(
            f"the Ray cluster has room for {room} of the {count} actors that each need "
            f"{described(needs)}: its {len(nodes)} node(s) have {described(totals)} in all"
        )
    return room


@dataclass
class Placement:
    """Where one set of actors goes: to nodes that have what each `needs`."""

    needs: dict[str, float]
    reserves: bool  # whether an actor keeps that from others
    suspects: dict[str, float] = field(default_factory=dict)  # when each node last lost an actor
    reachable: bool = True  # whether the driver can connect to actors itself, as far as is known

    def node_for(self, index: int) -> str | None:
        """A node's id for actor `index`. The nodes take turns, each for as long as it has room.

        Ray's own spreading often puts two actors that start together on one node.
        """
        turns = sorted(
            (turn, node_id)
            for node_id, node in _live_nodes().items()
            for turn in range(min(_fitting(self.needs, node), index + 1))
        )
        since = time.monotonic() - _SUSPECT_FOR
        turns = [turn for turn in turns if self.suspects.get(turn[1], since) <= since] or turns
        return turns[index % len(turns)][1] if turns else None


def _live_nodes() -> dict[str, dict[str, float]]:
    import ray

    nodes = ray.nodes()  # type: ignore[no-untyped-call]
    return {node["NodeID"]: node["Resources"] for node in nodes if node["Alive"]}


def _fitting(needs: Mapping[str, float], node: Mapping[str, float]) -> int:
    return min((int(node.get(name, 0) / each + 1e-9) for name, each in needs.items()), default=1)


def actor_options(needs: Mapping[str, float]) -> dict[str, Any]:
    """`needs` as options of a Ray actor, which holds them for as long as it lives."""
    custom = dict(needs)
    return {
        "num_cpus": custom.pop("CPU", 0),
        "num_gpus": custom.pop("GPU", 0),
        "memory": int(custom.pop("memory", 0)) or None,
        "resources": custom,
    }


def described(needs: Mapping[str, float]) -> str:
    return ", ".join(f"{amount:g} {name}" for name, amount in needs.items()) or "nothing"
