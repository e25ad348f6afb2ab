"""What is public stays public, is documented, and has types.

public_names.txt lists it all. After adding to it on purpose, write it anew with
`python tests/test_public.py > tests/public_names.txt`.
"""

import contextlib
import dataclasses
import inspect
import io
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import gymnasium
from small_runs import train
from toy_envs import Lives

import puffer
from puffer import cli

ROOT = Path(__file__).resolve().parent.parent
MODULES = ["puffer", "puffer.emulation", "puffer.ocean", "puffer.pytorch", "puffer.vector"]
# Users build these themselves. Every other class comes from a function, and only that may build it.
CONSTRUCTED = {"PufferEnv", "GymnasiumPufferEnv", "PettingZooPufferEnv"}
CONSTRUCTED |= {"ClipAction", "EpisodeStats", "GymToGymnasium", "VecWrapper"}
BASES = {
    "VecWrapper": "VecEnv",
    "Serial": "VecEnv",
    "Multiprocessing": "VecEnv",
    "Match": "Evaluation",
}
BASES |= dict.fromkeys(["GymnasiumPufferEnv", "PettingZooPufferEnv"], "PufferEnv")
BASES |= dict.fromkeys(["stacking Policy", "recurrent Policy"], "Policy")


class Bare(puffer.PufferEnv):
    def __init__(self):
        self.single_observation_space = gymnasium.spaces.Box(0, 1)
        self.single_action_space, self.num_agents = gymnasium.spaces.Discrete(2), 1
        super().__init__()


def specimens(stack):
    """One of each object that a user can come to hold, since attributes show only on those."""

    def made(*arguments, **keywords):
        return stack.enter_context(puffer.make(*arguments, **keywords))

    updates = []
    run = train("connect4", updates=1, self_play=False, callbacks=updates.append)
    wrapped = [
        puffer.emulation.GymnasiumPufferEnv(gymnasium.make("CartPole-v1")),
        puffer.emulation.PettingZooPufferEnv(Lives({"a": [(0, 1)]})),
    ]
    for env in wrapped:
        env.reset()
    return {
        "VecEnv": made("cartpole"),
        "Serial": made("CartPole-v1", backend="serial"),
        "Multiprocessing": made("CartPole-v1", num_workers=1),
        "VecWrapper": puffer.VecWrapper(made("cartpole")),
        "PufferEnv": Bare(),
        **{type(env).__name__: env for env in wrapped},
        "Run": run,
        "Policy": run.policy,
        "stacking Policy": train("cartpole", updates=1, policy={"frame_stack": 2}).policy,
        "recurrent Policy": train("cartpole", updates=1, policy={"core": "mingru"}).policy,
        "Progress": updates[0],
        "Progress.losses": updates[0].losses,
        "Progress.rates": updates[0].rates,
        "Evaluation": puffer.evaluate(run.policy, "connect4", 2),
        "Match": puffer.evaluate(run.policy, "connect4", 2, opponent="random"),
        "to_gymnasium()": puffer.to_gymnasium(made("cartpole")),
        "to_sb3()": puffer.to_sb3(made("cartpole")),
        "to_pettingzoo(aec)": puffer.to_pettingzoo(made("connect4"), api="aec"),
        "to_pettingzoo(parallel)": puffer.to_pettingzoo(made("connect4"), api="parallel"),
        "gymnasium.make()": gymnasium.make("puffer/cartpole-v0").unwrapped,
    }


def is_ours(kind):
    return kind.__module__.startswith("puffer")


def members(thing):
    """Its public names, less those that another library's base class defines or sets."""
    names = {name for name in dir(thing) if not name.startswith("_")}
    for kind in type(thing).__mro__[:-1]:
        if kind.__module__.partition(".")[0] in ("gymnasium", "pettingzoo", "stable_baselines3"):
            names -= {*dir(kind), *inspect.get_annotations(kind)}
            names -= set(re.findall(r"self\.(\w+)", inspect.getsource(kind)))
    return names - {"render_mode"}  # PettingZoo's too, though only one of its classes sets it


def member_doc(thing, name):
    """A docstring of its own or inherited, or else its mention in the docstring of a class."""
    for kind in filter(is_ours, type(thing).__mro__):
        member = vars(kind).get(name)
        if hasattr(member, "__get__") and member.__doc__:
            return member.__doc__
        if found := re.search(rf"^ +{name}: .+|`{name}` .+", kind.__doc__ or "", re.MULTILINE):
            return found[0]
    return None


def own_doc(value):
    doc = value.__doc__ or ""
    return None if dataclasses.is_dataclass(value) and doc.startswith(value.__name__) else doc


def parameters(function):
    """Those that a caller can name."""
    found = inspect.signature(function).parameters.values()
    return [one.name for one in found if one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY)]


def flags(command):
    with contextlib.redirect_stdout(io.StringIO()) as said, contextlib.suppress(SystemExit):
        cli.main([command, "--help"])
    return sorted(set(re.findall(r"^  (--[\w-]+)(?![\w.-])", said.getvalue(), re.MULTILINE)))


def survey():
    """For each public name: its parameters or flags, and its documentation."""
    found = {}
    for module in map(import_module, MODULES):
        for name in module.__all__:
            value = getattr(module, name)
            is_called = inspect.isfunction(value) or name in CONSTRUCTED
            words = parameters(value) if is_called else []
            found[f"{module.__name__}.{name}"] = words, own_doc(value)
    with contextlib.ExitStack() as stack:
        things = specimens(stack)
        for label, thing in things.items():
            inherited = members(things[BASES[label]]) if label in BASES else set()
            for name in sorted(members(thing) - inherited):
                value = getattr(thing, name)
                words = parameters(value) if inspect.ismethod(value) else []
                found[f"{label}.{name}"] = words, member_doc(thing, name)
    return found | {f"puffer {name}": (flags(name), doc) for name, doc in cli.COMMANDS.items()}


def listing(surface):
    return [name + ": " * bool(words) + " ".join(words) for name, (words, _) in surface.items()]


def test_the_public_names_parameters_and_flags_are_the_listed_ones_and_are_documented():
    surface = survey()
    assert listing(surface) == (ROOT / "tests" / "public_names.txt").read_text().splitlines()
    assert [name for name, (_, doc) in surface.items() if not doc] == []


def test_each_extension_has_a_stub_that_is_true_to_it(tmp_path):
    package = ROOT / "src"
    extensions = sorted(path.relative_to(package) for path in package.rglob("*.pyx"))
    assert extensions and (package / "puffer" / "py.typed").is_file()
    names = [".".join(path.with_suffix("").parts) for path in extensions]
    config = tmp_path / "mypy.ini"  # stubtest has no cache, so it must not read torch
    config.write_text(
        f"[mypy]\nmypy_path = {package}\n"
        "[mypy-puffer,puffer.*,numpy.*]\nfollow_imports = skip\nfollow_imports_for_stubs = True\n"
    )
    unseen = tmp_path / "allowlist"  # slots of C types, which show no signature
    unseen.write_text(r".*\.__(init|buffer)__")
    options = ["--mypy-config-file", config, "--allowlist", unseen, "--concise"]
    options += ["--ignore-disjoint-bases", "--ignore-missing-stub"]  # names that only C code uses
    command = [sys.executable, "-m", "mypy.stubtest", *options, *names]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


if __name__ == "__main__":
    print(*listing(survey()), sep="\n")
