"""Score a trained policy, giving each env a fixed number of episodes.

The env gets the parameters that it had in training; `--env.KEY VALUE` changes one.
"""

import argparse
import contextlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from puffer.cli.env_flags import env_parameters
from puffer.cli.output import add_json_flag, print_json, shown_path, stdout_reserved
from puffer.errors import InvalidValue, checked_int

if TYPE_CHECKING:
    from puffer.policy.policy import Policy


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source",
        metavar="latest|RUN|CHECKPOINT",
        nargs="?",
        default="latest",
        help="the policy to score",
    )
    parser.add_argument("--env", help="the env to play; by default the one it was trained on")
    parser.add_argument("--policy", metavar="MODULE:NAME", help="as it was given to train")
    parser.add_argument("--team", metavar="NAME", help="score one team; the others play at random")
    parser.add_argument(
        "--opponent",
        metavar="random|RUN|CHECKPOINT",
        help="the other side of a game, or the other teams; after self-play, by default random",
    )
    parser.add_argument(
        "--episodes", type=int, default=100, metavar="N", help="how many to play; default: 100"
    )
    parser.add_argument(
        "--seed", type=int, metavar="N", help="for the envs; by default a fixed one"
    )
    parser.add_argument("--stochastic", action="store_true", help="sample actions, as in training")
    parser.add_argument("--video", type=Path, metavar="FILE", help="record play, as .gif or .mp4")
    parser.add_argument(
        "--video-seconds",
        type=float,
        default=20,
        metavar="N",
        help="the video's length; default: 20",
    )
    parser.add_argument("--watch", action="store_true", help="show play in a window first")
    add_json_flag(parser)
    parser.set_defaults(settings={})


def run(arguments: argparse.Namespace) -> None:
    from puffer.policy.policy import of_team, teams_of
    from puffer.reporting.display import EvaluationLines
    from puffer.runs import checkpoint, run_folder
    from puffer.training import evaluation, saved_env
    from puffer.training.scores import Match, match_rates
    from puffer.vector.creators import locate
    from puffer.vector.factory import sort_arguments

    path = run_folder.find_checkpoint(arguments.source)
    saved = checkpoint.read(path)
    policy = of_team(saved.policy(arguments.policy), arguments.team)
    env = arguments.env or saved_env.trusted_name(saved, "name the env with --env")
    seed = evaluation.SEED if arguments.seed is None else arguments.seed
    make_args = saved_env.make_arguments(saved, env, env_parameters(arguments))
    rival = arguments.opponent or ("random" if saved.config.train.self_play else None)
    opponent: Any = rival
    if rival not in (None, "random"):
        other = checkpoint.read(run_folder.find_checkpoint(rival))
        is_custom = other.model.net.encoder == "custom"
        opponent = other.policy(arguments.policy if is_custom else None)
    with stdout_reserved(arguments.json), contextlib.ExitStack() as stack:
        if arguments.video or arguments.watch:
            shown = opponent if arguments.opponent else None
            _show(arguments, policy, shown, env, make_args, seed)
        episodes = checked_int("episodes", arguments.episodes)
        recipe, vec = sort_arguments(locate(env), {"copy": False, "seed": seed, **make_args})
        engine = evaluation.open_for(stack, episodes, recipe, vec)
        deterministic = not arguments.stochastic and (
            rival in (None, "random") or bool(teams_of(policy))
        )
        result = evaluation.evaluate_on(
            engine, policy, opponent, episodes, deterministic, seed, watch=EvaluationLines()
        )
    if arguments.json:
        scores = {key: getattr(result, key) for key in ("mean_return", "std_return", "episodes")}
        if result.success_rate is not None:
            scores["success_rate"] = result.success_rate
        if result.metrics:
            scores["metrics"] = result.metrics
        if result.teams:
            scores["teams"] = {name: own.mean_return for name, own in result.teams.items()}
        if isinstance(result, Match):
            scores |= {key: getattr(result, key) for key in ("win_rate", "draw_rate", "loss_rate")}
        if rival:
            scores["opponent"] = rival
        print_json({**scores, "env": env, "checkpoint": path})
    else:
        print(
            f"{env}: return {result.mean_return:.5g} ± {result.std_return:.3g} "
            f"over {result.episodes} episodes"
        )
        for name, own in result.teams.items():
            print(f"team {name}: return {own.mean_return:.5g} ± {own.std_return:.3g}")
        if result.success_rate is not None:
            print(f"success rate: {result.success_rate:.1%}")
        for name, mean in result.metrics.items():
            print(f"env/{name}: {mean:.5g}")
        if isinstance(result, Match):
            print(f"against {rival}: {match_rates(result)}")
        print(f"policy: {shown_path(path)}")  # "latest" is not a run that --out put elsewhere


def _show(
    arguments: argparse.Namespace,
    policy: "Policy",
    opponent: Any,
    env: str,
    make_args: dict[str, Any],
    seed: int,
) -> None:
    from puffer.core import global_random
    from puffer.core.vec_env import engine_of
    from puffer.policy.policy import teams_of
    from puffer.training.evaluation import opponent_actor, policy_actor, teams_actor
    from puffer.viewing import shows
    from puffer.viewing.viewer import Viewer, make_for_viewing
    from puffer.viewing.window import Window

    seconds = arguments.video_seconds
    if not 0 < seconds <= 3600:
        raise InvalidValue(f"--video-seconds must be above 0 and at most 3600, not {seconds:g}")
    with make_for_viewing(env, make_args) as envs, global_random.seeded(seed):
        engine = engine_of(envs)
        viewer = Viewer(engine, seed)
        if teams_of(policy):
            actors = [teams_actor(policy, opponent, engine, not arguments.stochastic)]
        else:
            actors = [policy_actor(policy, engine, deterministic=not arguments.stochastic)]
        if opponent is not None and not teams_of(policy):
            actors.append(opponent_actor(opponent, engine, deterministic=False))
        for index, actor in enumerate(actors):
            actor.seed(seed + index)
        viewer.start(actors)
        if arguments.video:
            shows.record(viewer, arguments.video, seconds)
            print(f"wrote {arguments.video}")
        if arguments.watch:
            with Window(envs.name) as window:
                shows.watch(viewer, window)
