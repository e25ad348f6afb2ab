"""Writes api.md, commands.md and subset.md from the code. Run `python docs/make_reference.py`."""

import argparse
import builtins
import inspect
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

from puffer import cli

DOCS = Path(__file__).parent
MODULES = ["puffer", "puffer.vector", "puffer.ocean", "puffer.emulation", "puffer.pytorch"]
FIRST = ["make", "VecEnv", "train", "Run", "evaluate", "Evaluation", "Match", "load", "Policy"]
# Users build these themselves. Every other class comes from a function.
CONSTRUCTED = ("PufferEnv", "VecWrapper", "ClipAction", "EpisodeStats", "GymToGymnasium")
GENERATED = "`docs/make_reference.py` writes this page from the code."


def prose(doc: str | None) -> str:
    """A docstring as Markdown: each section such as `Args:` becomes a list."""
    paragraphs = []
    for paragraph in inspect.cleandoc(doc or "").split("\n\n"):
        title, _, body = paragraph.partition("\n")
        if title in ("Args:", "Attributes:"):
            entries = re.split(r"\n(?=\S)", textwrap.dedent(body))
            pairs = (" ".join(entry.split()).split(": ", 1) for entry in entries)
            listing = "\n".join(f"- `{name}`: {text}" for name, text in pairs)
            paragraph = f"{title.replace('Args', 'Arguments')}\n\n{listing}"
        elif title == "Returns:":
            paragraph = f"Returns: {' '.join(body.split())}"
        paragraphs.append(paragraph)
    return re.sub(r"docs/(\w+\.md)", r"[\1](\1)", "\n\n".join(paragraphs))


def call(name: str, function: Any) -> str:
    """How it is called, without annotations."""
    bare = [
        one.replace(annotation=one.empty)
        for one in inspect.signature(function).parameters.values()
        if one.name not in ("self", "unknown")
    ]
    text = f"{name}{inspect.Signature(bare)}"
    return re.sub(r"<(?:built-in function )?([\w.]+)[^>]*>", r"\1", text)  # enums and functions


def members(kind: type, public: set[type]) -> Iterator[str]:
    """Those of the class and its private bases, but not those that a public base has."""
    seen = set()
    for base in kind.__mro__:
        if not base.__module__.startswith("puffer") or base in public - {kind}:
            return
        for name, member in vars(base).items():
            if name.startswith("_") or name in seen:
                continue
            seen.add(name)
            if isinstance(member, property | cached_property) and member.__doc__:
                yield f"**`{name}`**: {prose(member.__doc__)}"
            elif inspect.isfunction(member) and member.__doc__:
                yield f"**`{call(name, member)}`**: {prose(member.__doc__)}"


def api() -> str:
    parts = [f"# API reference\n\nThese names are public, and stay in later releases. {GENERATED}"]
    found: dict[str, Any] = {}
    for module in map(import_module, MODULES):
        for name in sorted(module.__all__, key=lambda one: [*FIRST, one].index(one)):
            value = getattr(module, name)
            if not inspect.ismodule(value) and value not in found.values():
                found[f"{module.__name__}.{name}"] = value
    classes = {value for value in found.values() if isinstance(value, type)}
    for name, value in found.items():
        parts.append(f"## {name}")
        if not value.__module__.startswith("puffer"):
            parts.append(
                f"This is `{value.__module__}.{value.__name__}`, which is documented there."
            )
            continue
        if value not in classes or name.endswith(CONSTRUCTED):
            text = textwrap.fill(call(name, value), 80, subsequent_indent="    ")
            parts.append(f"```text\n{text}\n```")
        parts.append(re.sub(r"\n- `unknown`: .*", "", prose(value.__doc__)))
        parts += members(value, classes) if value in classes else ()
    return "\n\n".join(parts) + "\n"


def commands() -> str:
    parts = [
        "# Command reference\n\nEach command also has `--help`. `train` and `sweep` take every "
        f"[setting](settings.md) as `--SECTION.KEY VALUE`. {GENERATED}"
    ]
    for name in cli.COMMANDS:
        module, parser = import_module(f"puffer.cli.{name}"), cli.Parser(conflict_handler="resolve")
        module.add_arguments(parser)
        rows = ["| Argument | Meaning |", "|---|---|"]
        for action in parser._actions:
            if action.dest == "help" or action.help == argparse.SUPPRESS:
                continue
            values = action.metavar or "|".join(action.choices or [action.dest.upper()])
            choices = [f"`{one}`" for one in str(values).split("|") if action.nargs != 0]
            words = " ".join([*(f"`{one}`" for one in action.option_strings), " / ".join(choices)])
            rows.append(f"| {words.strip()} | {(action.help or '') % vars(action)} |")
        parts += [f"## puffer {name}", prose(module.__doc__), "\n".join(rows)]
    return "\n\n".join(parts) + "\n"


def subset() -> str:
    import_module("puffer.compiler.library.names")
    import_module("puffer.compiler.library.mujoco")
    from puffer.compiler.front import registry
    from puffer.compiler.model.kinds import module_of

    functions, methods = defaultdict(set), defaultdict(list)
    for entry in registry.FUNCTIONS.values():
        name, module = entry.target.__name__, module_of(entry.target)
        if name.startswith("_") or module.startswith("puffer"):
            continue
        is_builtin = getattr(builtins, name, None) is entry.target
        module = "builtins" if is_builtin else re.sub(r"^_|\._.*", "", module)
        functions[f"`{module}`"].add(name + "*" * (entry.implementation is None))
    tables = {f"{k.__module__}.{k.__name__}": table for k, table in registry.METHODS.items()}
    for owner, table in (tables | registry.OBJECT_METHODS).items():
        names = frozenset(name for name in table if not name.startswith("_"))
        if names and not owner.startswith("mujoco"):  # its fields vary with its version
            methods[names].append(re.sub(r"^builtins\.|\.(_\w+|mtrand)(?=\.)", "", owner))

    def lines(groups: dict[str, Any]) -> str:
        def listed(names: Any) -> str:
            return ", ".join(re.sub(r"(\w+)(\*?)", r"`\1`\2", one) for one in sorted(names))

        rows = (f"| {key} | {listed(groups[key])} |" for key in sorted(groups))
        return "\n".join(["| Of | Names |", "|---|---|", *rows]).replace("*", "†")

    owners = {", ".join(f"`{one}`" for one in kinds): names for names, kinds in methods.items()}
    return (
        "# The supported subset\n\n"
        "These are the functions and methods that [the compiler](compiling.md) implements, from "
        "its own table. Your own Python functions and classes are compiled from their source, and "
        "[the overview](compiling.md#what-is-compiled) covers the language. Operators and indexing "
        "are not listed. An unusual argument of a listed name may still send a step to Python, and "
        f"`./puffer compile ENV` then gives the reason. {GENERATED}\n\n"
        "## Functions\n\nA name with † works only on values that are constant while the env runs."
        f"\n\n{lines(functions)}\n\n## Methods and attributes\n\n{lines(owners)}\n\n"
        "The functions of `random` and `numpy.random` are methods of a global `Random` and a "
        "global `RandomState`. The other methods of `Random`, such as `randint`, `choice` and "
        "`shuffle`, are written in Python and are compiled from their source. Of MuJoCo, the "
        "fields of `MjData` and `MjModel` are supported, and named access such as "
        "`data.body(name).xpos`.\n"
    )


PAGES = {"api.md": api, "commands.md": commands, "subset.md": subset}

if __name__ == "__main__":
    for page, write in PAGES.items():
        (DOCS / page).write_text(write(), "utf-8")
