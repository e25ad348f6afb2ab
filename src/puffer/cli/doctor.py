"""Report what Puffer finds on this machine: cores, instruction set, compiler, torch and GPU."""

import argparse
import importlib.util
import platform
import subprocess
from collections.abc import Callable

import puffer
from puffer.cli.output import add_json_flag, print_json
from puffer.errors import InvalidValue
from puffer.util import machine


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_json_flag(parser)


def run(arguments: argparse.Namespace) -> None:
    probes: dict[str, Callable[[], object]] = {
        "puffer": lambda: puffer.__version__,
        "python": platform.python_version,
        "system": lambda: f"{platform.system()} {platform.machine()}",
        "cores": machine.usable_cores,
        "memory": lambda: _gibibytes(machine.usable_memory()),
        "instruction_set": _instruction_set,
        "compiler": _compiler,
        "torch": _torch,
        "gpu": _gpu,
        "nvrtc": _nvrtc,
        "cuda_core": _cuda_core,
    }
    report = {}
    for name, probe in probes.items():
        try:
            report[name] = probe()
        except Exception as error:  # a broken install is what this command is for
            report[name] = f"none: {error}"
        if not arguments.json:
            print(f"{name.replace('_', ' '):<17}{report[name]}", flush=True)
    if arguments.json:
        print_json(report)


def _instruction_set() -> str:
    from puffer.core._actions import best_isa

    return machine.ISAS[machine.choose_isa(best_isa())]


def _compiler() -> str:
    from puffer.ocean.compile import compiler

    command = [*compiler(), "--version"]
    said = subprocess.run(command, capture_output=True, text=True, check=True, timeout=20)
    return said.stdout.partition("\n")[0]


def _torch() -> str:
    from puffer.util.extras import require_extra

    require_extra("torch", "torch")
    import torch

    return str(torch.__version__)


def _gpu() -> str:
    if importlib.util.find_spec("torch") is None:
        raise InvalidValue("it takes torch to find one")
    import torch

    from puffer.rollout.torch import gpu

    if reason := gpu.why_absent():
        raise InvalidValue(reason)
    cards = map(torch.cuda.get_device_properties, range(torch.cuda.device_count()))
    return "; ".join(
        f"{card.name}, sm_{card.major}{card.minor}, {_gibibytes(card.total_memory)}"
        for card in cards
    )


def _nvrtc() -> str:
    from puffer.ocean.cuda import packages

    return ".".join(map(str, packages.nvrtc().nvrtcVersion()[1:]))


def _cuda_core() -> str:
    from puffer.ocean.cuda import packages

    return str(packages.core().__version__)


def _gibibytes(count: int) -> str:
    return f"{count / 2**30:.1f} GiB"
