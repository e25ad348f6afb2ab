"""The built-in envs and the small ones under envs/, each compiled once a run."""

import fcntl
import functools
import os
import re
import tempfile
from pathlib import Path

from puffer.checks.conformance import Subject
from puffer.ocean import catalog
from puffer.ocean.compile import build_env
from puffer.ocean.definition import Definition
from puffer.ocean.env import OceanEnv

FOLDER = Path(__file__).parent / "envs"
# One for each part of the contract.
SOUND = ["counter", "dials", "mixed", "shop", "nim", "relay"]
FAULTS = re.findall(r"^    ([A-Z_]+),$", (FOLDER / "faulty.h").read_text(), re.MULTILINE)


@functools.cache
def scratch():
    return Path(tempfile.mkdtemp(dir=os.environ["PUFFER_TEST_LIBRARIES"]))


def header(name):
    return catalog.header(name) if catalog.find(name) else FOLDER / f"{name}.h"


@functools.cache
def library(name):
    if catalog.find(name):
        return catalog.library(name)
    built = Path(os.environ["PUFFER_TEST_LIBRARIES"], f"{name}.so")
    with built.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not built.exists():
            build_env(header(name), built, catalog.CSRC, ["-Werror"])
    return built


@functools.cache
def subject(name):
    return Subject(header(name), library(name))


def definition(name):
    return Definition(name, library(name), header=header(name))


def make(name, num_envs=1, *, seed=0, threads=1, copy=True, **params):
    return OceanEnv(
        definition(name), num_envs, params=params, threads=threads, seed=seed, copy=copy
    )
