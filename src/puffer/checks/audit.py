"""Runs the conformance suite in a child process, where a crash or a hang is a finding."""

import signal
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from puffer.checks.conformance import CHECKS, NEED_A_COMPILER, Subject
from puffer.errors import UserError
from puffer.ocean.compile import ISA_FLAGS, BuildError, vectorised_isas
from puffer.ocean.cuda import nvrtc, packages
from puffer.ocean.definition import Definition
from puffer.ocean.lockstep import Fault
from puffer.util.jobs import Ask, JobPool, ProcessRunner, RunnerLost
from puffer.util.spawn import formatted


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
    check, passed = "start", 0

    def note(_: None, report: tuple[str, str, str]) -> None:
        nonlocal check, passed
        event, check, message = report
        passed += event == "passed"
        if event in ("errors", "warnings"):
            getattr(result, event)[check] = message

    with tempfile.TemporaryFile("w+", errors="replace") as stderr:
        outputs = {"stdout": subprocess.DEVNULL, "stderr": stderr.fileno()}
        with JobPool(partial(ProcessRunner, _conform, **outputs), 1) as pool:
            [(_, failure)] = pool.run([(None, (env, dict(values), timeout))], note)
        stderr.seek(0)
        if failure is not None:
            result.errors[check] = _worded(failure, stderr.read().strip(), timeout)
    result.facts["conformance"] = f"{passed} of {len(CHECKS)} checks passed"


def _worded(failure: Exception, stderr: str, timeout: float) -> str:
    if not isinstance(failure, RunnerLost):
        return str(failure) if isinstance(failure, UserError) else formatted(failure)
    code = failure.exit_code or 0
    if code == -signal.SIGALRM:
        return f"the env did not finish in {timeout:g} s; look for an endless loop"
    if code < 0:
        cause = signal.Signals(-code).name
        return f"the env crashed with {cause}; look for a bad index or division"
    return stderr or f"the env {failure}"


def _check_vectorisation(result: Audit, definition: Definition) -> None:
    isas = vectorised_isas(definition.path)
    result.facts |= {"layout": "Lanes", "vectorised": ", ".join(isas) or "no"}
    if missing := [isa for isa in list(ISA_FLAGS)[-2:] if isa not in isas]:
        result.warnings["vectorisation"] = (
            f"the step loop did not vectorise for {', '.join(missing)}. Use short selects, loops "
            "with constant bounds after PF_UNROLLED, and no variable index; or use RECORDS"
        )


def _check_cuda(result: Audit, definition: Definition) -> None:
    try:
        packages.nvrtc()
    except BuildError:
        result.facts["cuda"] = "not tried, as NVRTC is not installed"
        return
    try:
        nvrtc.compile_env(definition.header)
        result.facts["cuda"] = "compiles"
    except BuildError as error:
        result.facts["cuda"] = "does not compile"
        result.warnings["cuda"] = str(error)


def _conform(job: tuple[str, dict[str, Any], float], ask: Ask) -> None:
    """Run the checks, and tell the parent as each begins and ends."""
    env, values, timeout = job

    def tell(event: str, check: str, message: str = "") -> None:
        ask((event, check, message))

    definition = Definition.load(env)
    checks = dict(CHECKS)
    try:
        subject = Subject(definition.header, definition.path, values)
        if said := subject.compiler_warnings:
            tell("warnings", "compiler", said)
    except BuildError as error:  # a built-in env runs where there is no compiler
        left_out = f"{' and '.join(NEED_A_COMPILER)} were not checked"
        tell("warnings", "compiler", f"{left_out}: {error}")
        checks = {name: check for name, check in checks.items() if name not in NEED_A_COMPILER}
    for name, check in checks.items():
        tell("began", name)
        signal.setitimer(signal.ITIMER_REAL, timeout)  # SIGALRM ends us even inside C
        try:
            check(subject)
            tell("passed", name)
        except Fault as fault:
            tell("errors", name, str(fault))
    signal.setitimer(signal.ITIMER_REAL, 0)
