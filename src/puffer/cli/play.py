"""Play an env with the keyboard, in a window. Escape quits.

You are agent 0. Any others follow --policy, or move at random. `--env.KEY VALUE` sets a parameter:
try `play snake --env.agents 8 --env.width 30 --env.height 30 --env.food 20`.
"""

import argparse
import math

from puffer.cli.env_flags import add_env_flags, env_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("env", metavar="ENV", help="a built-in env, a header or a Gymnasium id")
    parser.add_argument("--policy", metavar="latest|RUN|CHECKPOINT", help="plays the other agents")
    parser.add_argument("--fps", type=float, metavar="N", help="steps a second, to change the pace")
    parser.add_argument("--seed", type=int, metavar="N", help="by default a new one each time")
    add_env_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    from puffer.training.scoring.evaluation import load
    from puffer.vector import make
    from puffer.viewing import shows
    from puffer.viewing.controls import Controls
    from puffer.viewing.stage import Stage, policy_player, random_player
    from puffer.viewing.window import Window

    if arguments.fps is not None and not 0.5 <= arguments.fps < math.inf:
        raise ValueError(f"--fps must be at least 0.5, and finite, not {arguments.fps:g}")
    policy = None if arguments.policy is None else load(arguments.policy)
    make_args = (policy._config.make_arguments if policy else {}) | env_arguments(arguments)
    with make(arguments.env, backend="serial", **make_args) as envs:
        if policy is None:
            others = random_player(envs, arguments.seed)
        elif envs.agents_per_env == 1:
            raise ValueError(f"{envs.name} has no other agent for --policy; see `eval --watch`")
        else:
            others = policy_player(policy, envs)
        stage = Stage(envs, arguments.seed)
        stage.fps = arguments.fps or stage.fps
        controls = Controls(envs, stage.keys)
        with Window(envs.name) as window:
            print(f"keys: {', '.join(controls.keys)}; escape quits", flush=True)
            shows.play(stage, controls, others, window)
