"""Score a trained policy, giving each env a fixed number of episodes."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from puffer.cli.output import add_json_flag, print_json, stdout_reserved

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


def run(arguments: argparse.Namespace) -> None:
    from puffer.training.scoring import evaluation
    from puffer.training.scoring.results import Match
    from puffer.training.storage import checkpoint, run_folder

    path = run_folder.find_checkpoint(arguments.source)
    saved = checkpoint.read(path)
    policy = saved.policy._with_module(arguments.policy)
    env = arguments.env or saved.trusted_env(f"add --env {saved.env}")
    seed = evaluation.SEED if arguments.seed is None else arguments.seed
    env_kwargs = saved.config.env if env == saved.env else None
    rival = arguments.opponent or ("random" if saved.config.train.self_play else None)
    opponent: Any = rival
    if rival not in (None, "random"):
        other = checkpoint.read(run_folder.find_checkpoint(rival)).policy
        is_custom = other._config.encoder == "custom"
        opponent = other._with_module(arguments.policy if is_custom else None)
    with stdout_reserved(arguments.json):
        if arguments.video or arguments.watch:
            shown = opponent if arguments.opponent else None
            _show(arguments, policy, shown, env, env_kwargs, seed)
        result = evaluation.evaluate(
            policy,
            env,
            arguments.episodes,
            opponent=opponent,
            deterministic=False if arguments.stochastic else None,
            seed=seed,
            env_kwargs=env_kwargs,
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


def _show(
    arguments: argparse.Namespace,
    policy: "Policy",
    opponent: Any,
    env: str,
    env_kwargs: Any,
    seed: int,
) -> None:
    from puffer.vector import make
    from puffer.viewing import shows
    from puffer.viewing.stage import Stage, against, policy_player
    from puffer.viewing.window import Window

    seconds = arguments.video_seconds
    if not 0 < seconds <= 3600:
        raise ValueError(f"--video-seconds must be above 0 and at most 3600, not {seconds:g}")
    preprocess = policy._config.preprocess
    with make(env, backend="serial", env_kwargs=env_kwargs, preprocess=preprocess) as envs:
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
