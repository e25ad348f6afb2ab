import json
import subprocess
from pathlib import Path

import pytest

from puffer.ocean.catalog import CSRC
from puffer.ocean.compile import ISA_FLAGS, KERNEL_FLAGS, compiler, user_flags


@pytest.fixture(scope="session")
def c_program(tmp_path_factory):
    """Builds NAME.c, which is beside this file, with some of csrc. Its runs print JSON."""

    def build(name, *sources, per_isa=()):
        program = tmp_path_factory.mktemp(name) / name
        command = [*compiler(), *KERNEL_FLAGS, "-O0", "-Werror", f"-I{CSRC}", *user_flags()]
        objects = []
        for source in per_isa:
            for isa in ISA_FLAGS:  # only for the names: the programs run on the baseline
                objects.append(program.with_name(f"{Path(source).stem}_{isa}.o"))
                arguments = [f"-DPF_ISA={isa}", "-c", CSRC / source, "-o", objects[-1]]
                subprocess.run([*command, *arguments], check=True)
        files = [Path(__file__).with_name(f"{name}.c"), *(CSRC / source for source in sources)]
        subprocess.run([*command, *files, *objects, "-pthread", "-lm", "-o", program], check=True)

        def run(*arguments):
            return json.loads(subprocess.check_output([program, *map(str, arguments)]))

        return run

    return build
