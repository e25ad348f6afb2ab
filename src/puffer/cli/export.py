"""Write a trained policy as an ONNX model or, if it is an MLP, as one C header.

Both take raw observations, include the normaliser, and give the deterministic actions.
"""

import argparse
from pathlib import Path

from puffer.cli.output import shown_path
from puffer.errors import InvalidValue
from puffer.util.text import note

_SUFFIXES = {"onnx": ".onnx", "c": ".h"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source",
        metavar="latest|RUN|CHECKPOINT",
        nargs="?",
        default="latest",
        help="the policy to write",
    )
    parser.add_argument("--format", choices=_SUFFIXES, help="by default, each that the policy fits")
    parser.add_argument(
        "--out",
        metavar="FILE",
        type=Path,
        help="a .onnx or .h; by default policy.onnx and policy.h, beside the checkpoint",
    )
    parser.add_argument("--policy", metavar="MODULE:NAME", help="as it was given to train")
    parser.add_argument("--team", metavar="NAME", help="of a run with teams; by default each")
    parser.add_argument(
        "--named-inputs", action="store_true", help="in ONNX, an input for each observation field"
    )


def run(arguments: argparse.Namespace) -> None:
    from puffer.policy.policy import model_of, of_team, teams_of
    from puffer.policy.stacking import as_trained
    from puffer.runs import checkpoint, run_folder
    from puffer.training.outputs import write_export

    path, out = run_folder.find_checkpoint(arguments.source), arguments.out
    saved = checkpoint.read(path)
    chosen = of_team(saved.policy(arguments.policy), arguments.team)
    teams = {} if out else {f"-{team.name}": own for team, own in teams_of(chosen).items()}
    suffixes = [_SUFFIXES[arguments.format]] if arguments.format else list(_SUFFIXES.values())
    if out and out.suffix not in suffixes:
        raise InvalidValue(f"--out must end in {' or '.join(suffixes)}, unlike {out}")
    for tag, policy in (teams or {"": chosen}).items():
        model = as_trained(model_of(policy))
        only_onnx = not arguments.format and (arguments.named_inputs or not model.net.is_native)
        stem = "policy" if path.name == run_folder.CHECKPOINT else path.stem
        usual = [path.with_name(stem + tag + one) for one in ([".onnx"] if only_onnx else suffixes)]
        for file in [out] if out else usual:
            write_export(model, saved.env, file, arguments.named_inputs)
            print(f"wrote {shown_path(file)}")
        takes_doubles = any(model.spaces.origins) and model.spaces.exported_dtype == "float64"
        if takes_doubles and not arguments.named_inputs:
            note("the export takes float64 observations, since an offset is too large for float32")
