"""Write a trained policy as an ONNX model or, if it is an MLP, as one C header.

Both take raw observations, include the normaliser, and give the deterministic actions.
"""

import argparse
from pathlib import Path

from puffer.cli.output import shown_path, write_output
from puffer.errors import InvalidValue
from puffer.util.text import note

_SUFFIXES = {"onnx": ".onnx", "c": ".h"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="latest|RUN|CHECKPOINT", nargs="?", default="latest")
    parser.add_argument("--format", choices=_SUFFIXES, help="by default, each that the policy fits")
    parser.add_argument(
        "--out",
        metavar="FILE",
        type=Path,
        help="a .onnx or .h; by default policy.onnx and policy.h, beside the checkpoint",
    )
    parser.add_argument("--policy", metavar="MODULE:NAME", help="as it was given to train")


def run(arguments: argparse.Namespace) -> None:
    from puffer.runs import checkpoint, run_folder

    path = run_folder.find_checkpoint(arguments.source)
    saved = checkpoint.read(path)
    model = saved.model.with_module(arguments.policy)
    suffixes = [_SUFFIXES[arguments.format]] if arguments.format else list(_SUFFIXES.values())
    if arguments.out:
        if arguments.out.suffix not in suffixes:
            raise InvalidValue(f"--out must end in {' or '.join(suffixes)}, unlike {arguments.out}")
        files = [arguments.out]
    else:
        if not arguments.format and not model.net.is_mlp:
            suffixes.remove(".h")
        stem = "policy" if path.name == run_folder.CHECKPOINT else path.stem
        files = [path.with_name(stem + suffix) for suffix in suffixes]
    for file in files:
        if file.suffix == ".h":
            from puffer.policy.export import c_header

            write_output(file, c_header.build(model, saved.env, file.stem))
        else:
            from puffer.policy.export import onnx_model

            write_output(file, onnx_model.build(model, saved.env))
        print(f"wrote {shown_path(file)}")
    if any(model.spaces.origins) and model.spaces.exported_dtype == "float64":
        note("the export takes float64 observations, since an offset is too large for float32")
