"""Score a trained policy, giving each env a fixed number of episodes."""

import argparse

from puffer.cli.output import add_json_flag, print_json, stdout_reserved


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="latest|RUN|CHECKPOINT", nargs="?", default="latest")
    parser.add_argument("--env", help="the env to play; by default the one it was trained on")
    parser.add_argument("--policy", metavar="MODULE:NAME", help="as it was given to train")
    parser.add_argument("--episodes", type=int, default=100, metavar="N", help="default: 100")
    parser.add_argument("--seed", type=int, metavar="N", help="by default a fixed one")
    parser.add_argument("--stochastic", action="store_true", help="draw actions, as in training")
    add_json_flag(parser)


def run(arguments: argparse.Namespace) -> None:
    from puffer.training import checkpoint, evaluation, run_folder

    path = run_folder.find_checkpoint(arguments.source)
    saved = checkpoint.read(path)
    env = arguments.env or saved.env
    if not arguments.env and (":" in env or env.endswith(".h")):
        raise ValueError(f"a checkpoint cannot make us run code; if you trust it, add --env {env}")
    with stdout_reserved(arguments.json):
        result = evaluation.evaluate(
            saved.policy._with_module(arguments.policy),
            env,
            arguments.episodes,
            deterministic=not arguments.stochastic,
            seed=evaluation.SEED if arguments.seed is None else arguments.seed,
            env_kwargs=saved.config.env if env == saved.env else None,
        )
    if arguments.json:
        scores = {key: getattr(result, key) for key in ("mean_return", "std_return", "episodes")}
        print_json({**scores, "env": env, "checkpoint": path})
    else:
        print(
            f"{env}: return {result.mean_return:.5g} ± {result.std_return:.3g} "
            f"over {result.episodes} episodes"
        )
