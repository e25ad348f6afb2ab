"""Includes in csrc point one way, as import-linter makes the imports do."""

import re

import pytest

from puffer.ocean.catalog import CSRC

BASE = ("env/", "batch/")
MAY_INCLUDE = {
    "env": (),
    "batch": (),
    "os": (),
    "driver": BASE,
    "compiled": ("batch/", "os/"),
    "draw": BASE,
    "template": BASE,
    "nn": ("env/", "batch/isa.h", "os/"),
    "rl": (*BASE, "os/", "driver/", "nn/"),
}


def includes(source):
    """What a file includes from csrc, as paths from there. An env is also given csrc/env."""
    for name in re.findall(r'(?m)^\s*#\s*include\s*["<]([^">]+)', source.read_text()):
        found = [root / name for root in (source.parent, CSRC, CSRC / "env")]
        if path := next((path for path in found if path.is_file()), None):
            yield path.resolve().relative_to(CSRC.resolve()).as_posix()


def test_every_folder_has_a_rule():
    assert {source.relative_to(CSRC).parts[0] for source in CSRC.rglob("*.[ch]")} == {*MAY_INCLUDE}


@pytest.mark.parametrize("folder", MAY_INCLUDE)
def test_a_folder_includes_only_what_it_may(folder):
    allowed = (f"{folder}/", *MAY_INCLUDE[folder])
    found = [
        (file.name, name) for file in (CSRC / folder).rglob("*.[ch]") for name in includes(file)
    ]
    assert found
    assert [pair for pair in found if not pair[1].startswith(allowed)] == []


def test_the_collector_includes_no_algorithm():
    reached = ["rl/collect.c"]
    for name in reached:
        reached += [other for other in includes(CSRC / name) if other not in reached]
    ours = {name for name in reached if name.startswith("rl/")}
    assert ours == {
        "rl/collect.c",
        "rl/collect.h",
        "rl/features.h",
        "rl/observations.h",
        "rl/spec.h",
    }
