"""Score a trained policy, giving each env a fixed number of episodes.

The env gets the parameters that it had in training; `--env.KEY VALUE` changes one.
"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from puffer.cli.env_flags import env_parameters
from puffer.cli.output import add_json_flag, print_json, shown_path, stdout_reserved

if TYPE_CHECKING:
    from puffer.training.policies.policy import Policy


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="latest|RUN|CHECKPOINT", nargs="?", default="latest")
    parser.add_argument("--env", help="the env to play; by default the one it was trained on")
    parser.add_argument("--policy", metavar="MODULE:NAME", help="as it was given to train")
    parser.add_argument(
        "--opponent",
        metavar="random|RUN|CHECKPOINT",
        help="the other side of a two-player game; after self-play, by default random",
    )
    parser.add_argument("--episodes", type=int, default=100, metavar="N", help="default: 100")
    parser.add_argument("--seed", type=int, metavar="N", help="by default a fixed one")
    parser.add_argument("--stochastic", action="store_true", help="draw actions, as in training")
    parser.add_argument("--video", type=Path, metavar="FILE", help="record play, as .gif or .mp4")
    parser.add_argument("--video-seconds", type=float, default=20, metavar="N", help="default: 20")
    parser.add_argument("--watch", action="store_true", help="show play in a window first")
    add_json_flag(parser)
    parser.set_defaults(settings={})


def run(arguments: argparse.Namespace) -> None:
    from puffer.ocean import catalog
    from puffer.training.scoring import evaluation
    from puffer.training.scoring.results import Match
    from puffer.training.storage import checkpoint, run_folder, saved_env

    path = run_folder.find_checkpoint(arguments.source)
    saved = checkpoint.read(path)
    policy = saved.policy._with_module(arguments.policy)
    env = arguments.env or saved_env.trusted_name(saved, "name the env with --env")
    seed = evaluation.SEED if arguments.seed is None else arguments.seed
    parameters = env_parameters(arguments)
    saved_env.note_unrecorded(saved, [f"env.{key}" for key in parameters])
    make_args: dict[str, Any] = {
        "env_kwargs": {**saved_env.parameters_for(saved, env), **parameters}
    }
    if not catalog.locate(env):
        make_args["max_agents"] = saved.config.vec.max_agents
        if saved.config.vec.backend == "serial":  # the env may not bear being sent to workers
            make_args["backend"] = "serial"
    rival = arguments.opponent or ("random" if saved.config.train.self_play else None)
    opponent: Any = rival
    if rival not in (None, "random"):
        other = checkpoint.read(run_folder.find_checkpoint(rival)).policy
        is_custom = other._config.encoder == "custom"
        opponent = other._with_module(arguments.policy if is_custom else None)
    with stdout_reserved(arguments.json):
        if arguments.video or arguments.watch:
            shown = opponent if arguments.opponent else None
            _show(arguments, policy, shown, env, make_args, seed)
        result = evaluation.evaluate(
            policy,
            env,
            arguments.episodes,
            opponent=opponent,
            deterministic=False if arguments.stochastic else None,
            seed=seed,
            **make_args,
        )
    if arguments.json:
        scores = {key: getattr(result, key) for key in ("mean_return", "std_return", "episodes")}
        if rival:
            scores |= {key: getattr(result, key) for key in ("win_rate", "draw_rate", "loss_rate")}
            scores["opponent"] = rival
        print_json({**scores, "env": env, "checkpoint": path})
    else:
        print(
            f"{env}: return {result.mean_return:.5g} ± {result.std_return:.3g} "
            f"over {result.episodes} episodes"
        )
        if isinstance(result, Match):
            print(f"against {rival}: {result._rates()}")
        print(f"policy: {shown_path(path)}")  # "latest" is not a run that --out put elsewhere


def _show(
    arguments: argparse.Namespace,
    policy: "Policy",
    opponent: Any,
    env: str,
    make_args: dict[str, Any],
    seed: int,
) -> None:
    from puffer.vector import make
    from puffer.viewing import shows
    from puffer.viewing.stage import Stage, against, policy_player
    from puffer.viewing.window import Window

    seconds = arguments.video_seconds
    if not 0 < seconds <= 3600:
        raise ValueError(f"--video-seconds must be above 0 and at most 3600, not {seconds:g}")
    make_args = policy._config.make_arguments | make_args | {"backend": "serial"}
    with make(env, **make_args) as envs:
        player = policy_player(policy, envs, deterministic=not arguments.stochastic)
        if opponent is not None:
            player = against(player, opponent, envs, seed)
        stage = Stage(envs, seed)
        policy.seed(seed)
        if arguments.video:
            shows.record(stage, player, arguments.video, seconds)
            print(f"wrote {arguments.video}")
        if arguments.watch:
            with Window(envs.name) as window:
                shows.watch(stage, player, window)
