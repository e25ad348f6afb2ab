"""Writes gallery.md from the envs' headers and settings, and makes the pictures under images/.

Run `python docs/make_gallery.py`, or add `--text` to leave the pictures alone. Each picture shows a
trained policy. It is read from `--runs`/NAME, and trained there first if that is missing.
"""

import argparse
import re
import textwrap
from functools import partial
from itertools import islice, takewhile
from pathlib import Path

import numpy as np
from PIL import Image

import puffer
from puffer.config.files import tuned
from puffer.core.random_actions import random_actions
from puffer.core.vec_env import engine_of
from puffer.ocean import catalog
from puffer.ocean.definition import Definition
from puffer.policy.actors import RandomActor
from puffer.training.evaluation import policy_actor
from puffer.viewing import video
from puffer.viewing.viewer import Viewer

DOCS = Path(__file__).parent
INTRODUCTION = """\
# Ocean's gallery

Ocean's built-in envs. `./puffer train NAME` learns one, `./puffer play NAME` gives you the keys,
and `--env.KEY VALUE` or `env_kwargs` sets a parameter. A return is the mean over episodes, or with
several agents over their lives; random play picks among the legal moves. Both returns are under
the tuned settings. `docs/make_gallery.py` writes this page. Snake's picture is of a small arena.
"""
# The frame to show of each env's play, where 60 will not do.
MOMENTS = {"breakout": 1500, "connect4": 13, "g2048": 560, "pong": 700, "squared": 1, "tmaze": 0}
MOMENTS |= {"acrobot": 55, "pendulum": 25, "mountain_car": 85, "snake": 150, "warehouse": 120}
MOMENTS |= {"battle": 14, "craft": 70, "go": 50, "kitchen": 45, "tetris": 400, "traffic": 110}
SHOWN_AT_RANDOM = {"connect4", "tmaze"}  # a still of these looks the same with any player
SMALLER = {"snake": {"agents": 20, "width": 40, "height": 40, "food": 40}}
ANIMATED = ["craft", "tetris", "battle", "breakout"]
TILE, ANIMATION_FPS, ANIMATION_SECONDS = 200, 12.5, 7


def rules(name: str) -> str:
    """The comment that opens the header."""
    lines = catalog.header(name).read_text().splitlines()
    return "\n".join(line[3:] for line in takewhile(lambda line: line.startswith("//"), lines))


def remark(name: str, macros: str) -> str:
    """The comment above or beside a macro of the header."""
    pattern = rf"((?:^//.*\n)*)#define ENV_(?:{macros}) [^/\n]*(//.*)?"
    found = re.search(pattern, catalog.header(name).read_text(), re.MULTILINE)
    return " ".join("".join(found.groups("")).replace("//", "").split())


def random_return(name: str) -> float:
    make = partial(puffer.make, name, env_kwargs=tuned(name).env, threads=1, copy=False)
    envs = make(1024 // make().agents_per_env)
    envs.reset(seed=0)
    rng, playing, returns = np.random.default_rng(0), np.ones(envs.num_agents, bool), []
    while playing.any():
        actions = random_actions(
            engine_of(envs).batch.spec, envs.num_agents, rng, envs.action_masks
        )
        envs.step(actions)
        returns.extend(envs.episode_returns[(envs.terminals | envs.truncations) & playing])
        playing &= ~envs.env_resets.repeat(envs.agents_per_env)
    return float(np.mean(returns))


def section(name: str) -> str:
    envs = puffer.make(name)
    observed, acted = envs.single_observation_space, envs.single_action_space
    shape = " x ".join(map(str, observed.shape))
    actions = f"{acted.shape[0]} continuous" if acted.shape else f"{acted.n} choices"
    masked = "" if envs.action_masks is None else ", with masks"
    target, own = tuned(name).info.target_return, tuned(name).env
    given = ", ".join(f"`{key} = {value:g}`" for key, value in own.items())
    entries = Viewer(engine_of(envs), 0).keys.split()
    keys = [re.sub(r"=.*", "", re.sub(r"(.*)=cursor", r"the arrows, \1", one)) for one in entries]
    facts = {
        "Observation": (f"{shape} {observed.dtype}", remark(name, "OBS_SHAPE")),
        "Action": (actions + masked, remark(name, "ACTIONS|CONTINUOUS")),
        **({"Tuned settings use": (given,)} if given else {}),
        "Target return": ("none" if target is None else f"{target:g}",),
        "Random play's return": (f"{float(f'{random_return(name):.3g}'):g}",),
        "Keys": (", ".join(key for key in keys if key != "none"),),
    }
    parameters = [
        f"| `{p.name}` | {p.default:.12g} | {p.low:.12g} to {p.high:.12g} | {p.help} |"
        for p in Definition(name).parameters.values()
    ]
    definition = Definition(name)
    shapes = definition.shape(definition.values({}))["data_shapes"]
    for entry, sizes in zip(definition.data.values(), shapes, strict=True):
        size = " x ".join("any" if one < 0 else str(one) for one in sizes)
        limits = f"{entry.low:g} to {entry.high:g}"
        parameters.append(
            f"| `{entry.name}` | none; an array of {size} | {limits} | {entry.help} |"
        )
    if metrics := [
        f"`{k}` ({text})" if text else f"`{k}`" for k, text in definition.metrics.items()
    ]:
        facts["Metrics"] = (", ".join(metrics),)
    return "\n".join(
        [
            f"## {name}\n\n![{name}](images/{name}.png)\n\n{rules(name)}\n",
            *(
                textwrap.fill(
                    f"- **{fact}**: {'; '.join(filter(None, parts))}", 110, subsequent_indent="  "
                )
                for fact, parts in facts.items()
            ),
            "\n| Parameter | Default | Range | Meaning |\n|---|---|---|---|",
            *parameters,
            "",
        ]
    )


def performance(name: str, runs: Path, steps: int) -> Viewer:
    """A viewer of the env being played, some steps in."""
    engine = engine_of(puffer.make(name, env_kwargs=SMALLER.get(name, tuned(name).env)))
    viewer = Viewer(engine, seed=1)
    if name in SHOWN_AT_RANDOM:
        viewer.start([RandomActor(1)])
    else:
        if not (runs / name).exists():
            puffer.train(name, out=runs / name, eval_episodes=0)
        viewer.start([policy_actor(puffer.load(runs / name), engine, deterministic=True)])
    for _ in range(steps):
        viewer.step()
    return viewer


def shrunk(frame: np.ndarray, side: int) -> Image.Image:
    image = Image.fromarray(frame)
    image.thumbnail((side, side), Image.Resampling.BOX)
    return image


def save_still(name: str, runs: Path) -> None:
    frame = next(performance(name, runs, MOMENTS.get(name, 60)).frames())
    image = shrunk(frame, 256).quantize(128, Image.Quantize.FASTOCTREE)
    image.save(DOCS / "images" / f"{name}.png", optimize=True)


def save_animation(runs: Path) -> None:
    count = int(ANIMATION_FPS * ANIMATION_SECONDS)
    strips = np.empty((count, TILE, TILE * len(ANIMATED), 3), np.uint8)
    for tiles, name in zip(np.split(strips, len(ANIMATED), axis=2), ANIMATED, strict=True):
        viewer = performance(name, runs, MOMENTS.get(name, 0))
        frames = viewer.frames()
        stride = max(1, round(viewer.fps / ANIMATION_FPS))
        for tile, frame in zip(tiles, islice(frames, 0, None, stride), strict=False):
            small = np.asarray(shrunk(frame, TILE))
            tile[:] = frame[0, 0]
            top = (TILE - len(small)) // 2
            tile[top : top + len(small)] = small
    video.write(DOCS / "images" / "ocean.gif", strips, ANIMATION_FPS)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=Path, default=DOCS.parent / "build" / "gallery")
    parser.add_argument("--text", action="store_true")
    parser.add_argument("stills", nargs="*", metavar="ENV", help="by default, all are made anew")
    arguments = parser.parse_args()
    names = puffer.ocean.names()
    (DOCS / "gallery.md").write_text("\n".join([INTRODUCTION, *map(section, names)]))
    if not arguments.text:
        for env in arguments.stills or names:
            save_still(env, arguments.runs)
        save_animation(arguments.runs)
