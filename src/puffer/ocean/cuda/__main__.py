"""Compile envs for CUDA, with or without a GPU."""

import argparse
import sys

from puffer.ocean import catalog
from puffer.ocean.cuda.nvrtc import compile_env


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m puffer.ocean.cuda", description=__doc__)
    parser.add_argument("envs", nargs="+", metavar="ENV", help="an Ocean env's name, or a header")
    parser.add_argument("--arch", nargs="+", default=["sm_80", "sm_90"], help="GPU architectures")
    chosen = parser.parse_args(arguments)
    try:
        for env in chosen.envs:
            header = catalog.locate(env) or catalog.header(catalog.require(env))
            for arch in chosen.arch:
                cubin = compile_env(header, arch).cubin
                print(f"{env}: compiled for {arch}, {len(cubin):,} bytes")
    except ValueError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
