"""Runs the conformance suite in a child process, where a crash or a hang is a finding."""

import json
import re
import signal
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from puffer.ocean import recipe
from puffer.ocean.conformance import CHECKS, NEED_A_COMPILER, Subject
from puffer.ocean.cuda import nvrtc
from puffer.ocean.definition import Definition
from puffer.ocean.trial import Fault

_MARK = "puffer-audit "  # starts the child's own lines, as an env may print too


@dataclass
class Audit:
    """`errors` and `warnings` have a message for each check that found something."""

    errors: dict[str, str] = field(default_factory=dict)
    warnings: dict[str, str] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)


def audit(env: str, params: Mapping[str, Any], timeout: float) -> Audit:
    """Check a built-in env or a header. `timeout` is the seconds allowed for each check."""
    definition = Definition.load(env)
    values = definition.values(params)
    result = Audit()
    _run_checks(result, env, values, timeout)
    if definition.shape(values)["block_envs"] > 1:
        _check_vectorisation(result, definition)
    else:
        result.facts["layout"] = "Records"
    _check_cuda(result, definition)
    return result


def _run_checks(result: Audit, env: str, values: Mapping[str, Any], timeout: float) -> None:
    command = [sys.executable, "-P", "-m", __name__, env, json.dumps(values), str(timeout)]
    child = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    check, passed = "start", 0
    for line in re.findall(f"{_MARK}(.*)", child.stdout):
        event, check, message = json.loads(line)
        passed += event == "passed"
        if event in ("errors", "warnings"):
            getattr(result, event)[check] = message
    if child.returncode == -signal.SIGALRM:
        result.errors[check] = f"the env did not finish in {timeout:g} s; look for an endless loop"
    elif child.returncode < 0:
        cause = signal.Signals(-child.returncode).name
        result.errors[check] = f"the env crashed with {cause}; look for a bad index or division"
    elif child.returncode > 0:
        result.errors[check] = child.stderr.strip() or f"the env exited with {child.returncode}"
    result.facts["conformance"] = f"{passed} of {len(CHECKS)} checks passed"


def _check_vectorisation(result: Audit, definition: Definition) -> None:
    isas = recipe.vectorised_isas(definition.path)
    result.facts |= {"layout": "Lanes", "vectorised": ", ".join(isas) or "no"}
    if missing := [isa for isa in list(recipe.ISA_FLAGS)[-2:] if isa not in isas]:
        result.warnings["vectorisation"] = (
            f"the step loop did not vectorise for {', '.join(missing)}. Use short selects, loops "
            "with constant bounds after PF_UNROLLED, and no variable index; or use RECORDS"
        )


def _check_cuda(result: Audit, definition: Definition) -> None:
    try:
        nvrtc.library()
    except recipe.BuildError:
        result.facts["cuda"] = "not tried, as NVRTC is not installed"
        return
    try:
        nvrtc.compile_env(definition.header)
        result.facts["cuda"] = "compiles"
    except recipe.BuildError as error:
        result.facts["cuda"] = "does not compile"
        result.warnings["cuda"] = str(error)


def _child(env: str, values: str, timeout: str) -> None:
    def tell(event: str, check: str, message: str = "") -> None:
        print(_MARK + json.dumps([event, check, message]), flush=True)

    definition = Definition.load(env)
    checks = dict(CHECKS)
    try:
        subject = Subject(definition.header, definition.path, json.loads(values))
        if said := subject.compiler_warnings:
            tell("warnings", "compiler", said)
    except recipe.BuildError as error:  # a built-in env runs where there is no compiler
        left_out = f"{' and '.join(NEED_A_COMPILER)} were not checked"
        tell("warnings", "compiler", f"{left_out}: {error}")
        checks = {name: check for name, check in checks.items() if name not in NEED_A_COMPILER}
    except ValueError as error:
        sys.exit(str(error))
    for name, check in checks.items():
        tell("began", name)
        signal.setitimer(signal.ITIMER_REAL, float(timeout))  # SIGALRM ends us even inside C
        try:
            check(subject)
            tell("passed", name)
        except Fault as fault:
            tell("errors", name, str(fault))
    signal.setitimer(signal.ITIMER_REAL, 0)


if __name__ == "__main__":
    _child(*sys.argv[1:])
