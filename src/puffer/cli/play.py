"""Play an env with the keyboard, in a window. Escape quits.

You are agent 0. Any others follow --policy, or move at random. `--env.KEY VALUE` sets a parameter:
try `play snake --env.agents 8 --env.width 30 --env.height 30 --env.food 20`.
"""

import argparse
import math

from puffer.cli.env_flags import add_env_flags, env_arguments
from puffer.errors import InvalidValue


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("env", metavar="ENV", help="a built-in env, a header or a Gymnasium id")
    parser.add_argument("--policy", metavar="latest|RUN|CHECKPOINT", help="plays the other agents")
    parser.add_argument("--fps", type=float, metavar="N", help="steps a second, to change the pace")
    parser.add_argument("--seed", type=int, metavar="N", help="by default a new one each time")
    add_env_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    from puffer.core import global_random
    from puffer.core.seeding import fresh_seed
    from puffer.core.vec_env import engine_of
    from puffer.policy.actors import RandomActor
    from puffer.policy.policy import config_of
    from puffer.training.evaluation import load, policy_actor
    from puffer.viewing import shows
    from puffer.viewing.controls import Controls
    from puffer.viewing.viewer import Viewer, make_for_viewing
    from puffer.viewing.window import Window

    if arguments.fps is not None and not 0.5 <= arguments.fps < math.inf:
        raise InvalidValue(f"--fps must be at least 0.5, and finite, not {arguments.fps:g}")
    policy = None if arguments.policy is None else load(arguments.policy)
    make_args = (config_of(policy).make_arguments if policy else {}) | env_arguments(arguments)
    seed = fresh_seed() if arguments.seed is None else arguments.seed
    with global_random.seeded(seed), make_for_viewing(arguments.env, make_args) as envs:
        if policy and envs.agents_per_env == 1:
            raise InvalidValue(f"{envs.name} has no other agent for --policy; see `eval --watch`")
        engine = engine_of(envs)
        viewer = Viewer(engine, seed)
        others = policy_actor(policy, engine, True) if policy else RandomActor(arguments.seed)
        viewer.fps = arguments.fps or viewer.fps
        controls = Controls(engine, viewer.keys)
        with Window(envs.name) as window:
            print(f"keys: {', '.join(controls.keys)}; escape quits", flush=True)
            shows.play(viewer, controls, others, window)
