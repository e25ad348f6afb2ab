"""What is refused, what "auto" declines, and the cache."""

import importlib
import json
import random
import subprocess
import sys
import textwrap

import numpy as np
import pytest
from compiled_envs import Pair, Walk, brief_checks  # noqa: F401

import puffer
from puffer.cli import main
from puffer.compiler.back import build
from puffer.core.vec_env import engine_of

STEPS = 0
KEPT = []


class Printing(Walk):
    def extra(self, action):
        print(action)
        return 0


class Counting(Walk):
    def extra(self, action):
        global STEPS
        STEPS += 1
        return 0


class Tallying(Walk):
    total = 0

    def extra(self, action):
        Tallying.total += 1
        return 0


class Appending(Walk):
    log = []  # noqa: RUF012

    def extra(self, action):
        self.log.append(action)
        return 0


@pytest.mark.parametrize(
    ("env", "text", "reason"),
    [
        (Printing, "print(action)", "a call of print"),
        (Counting, "STEPS += 1", "it sets STEPS, which is outside the env"),
        (Tallying, "Tallying.total += 1", "changes an object outside the env"),
        (Appending, "self.log.append(action)", "changes an object outside the env"),
    ],
)
def test_a_refusal_has_the_file_the_line_its_text_and_a_reason(env, text, reason, capsys):
    with pytest.raises(puffer.CompileError, match=f"{env.__name__} cannot be compiled") as caught:
        puffer.make(env, compile=True)
    (site,) = caught.value.sites
    with open(__file__) as file:
        assert file.readlines()[site.line - 1].strip() == site.text == text
    assert f"{__file__}:{site.line}: " in str(caught.value) and reason in site.reason


def test_auto_says_in_one_line_which_it_chose(capsys):
    assert not puffer.make(Counting, compile="auto").compiled
    (line,) = capsys.readouterr().err.splitlines()
    assert "stepped in Python" in line and f"{__file__}:" in line
    assert puffer.make(Walk, compile="auto").compiled
    assert capsys.readouterr().err == "note: Walk is compiled\n"


class GlobalDraws(Walk):
    def reset(self, *, seed=None, options=None):
        self.own = np.random.default_rng(seed)
        return super().reset(seed=seed)

    def extra(self, action):
        if len(self.trail) == 4:
            random.vonmisesvariate(0, 1), np.random.zipf(2)  # in Python, from the same streams
        return np.random.normal() + random.random() + self.own.random()


def test_global_generators_become_each_envs_own_unless_auto_declines(capsys):
    assert not puffer.make(GlobalDraws, compile="auto").compiled
    assert "compile=True would work" in capsys.readouterr().err
    before, runs = (np.random.get_state()[1].tolist(), random.getstate()), []
    for num_envs in (2, 5):
        envs = puffer.make(GlobalDraws, num_envs, compile=True)
        envs.reset(seed=list(range(num_envs)))
        runs.append([envs.step([1] * num_envs)[1][:2].tolist() for _ in range(30)])
    assert runs[0] == runs[1] and runs[0][0][0] != runs[0][0][1]
    assert before == (np.random.get_state()[1].tolist(), random.getstate())
    assert "each env has a stream from its own seed" in capsys.readouterr().err


class Registered(Walk):
    def __init__(self):
        super().__init__()
        KEPT.append(self)


def test_auto_declines_envs_that_the_script_keeps(capsys):
    assert not puffer.make(Registered, compile="auto").compiled
    assert "the script keeps the envs" in capsys.readouterr().err
    made = []
    assert not puffer.make(lambda: made.append(Walk()) or made[-1], 2, compile="auto").compiled
    assert len(made) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"compile": "yes"}, "compile must be True, False or"),
        ({"compile": True, "num_workers": 2}, "num_workers=2 does not apply"),
        ({"compile": True, "backend": "multiprocessing"}, "runs in this process"),
        ({"compile": True, "threads": 0}, "threads"),
    ],
)
def test_arguments_that_do_not_go_with_compiling(arguments, message):
    with pytest.raises(ValueError, match=message):
        puffer.make(Walk, 2, **arguments)


def test_numpy_set_to_raise_is_refused():
    with np.errstate(divide="raise"), pytest.raises(puffer.CompileError, match=r"np\.seterr"):
        puffer.make(Walk, compile=True)


ENV = """
from compiled_envs import Walk
SIZE = {size}
class Edited(Walk):
    def extra(self, action):
        return {code}
"""


@pytest.fixture
def edited(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(code, size=1, rest=""):
        (tmp_path / "edited.py").write_text(
            ENV.format(code=code, size=size) + textwrap.dedent(rest)
        )
        sys.modules.pop("edited", None)
        importlib.invalidate_caches()
        return importlib.import_module("edited").Edited

    return write


def test_a_cached_program_is_used_only_while_its_code_and_constants_hold(edited):
    def is_cached(env):
        pair = Pair(env)
        was_cached = pair.engine.build.translator is None
        pair.play(12)
        return was_cached

    assert [is_cached(edited("SIZE * 2")) for _ in range(2)] == [False, True]
    assert not is_cached(edited("SIZE * 3"))
    is_cached(edited("SIZE * 3", size=5.5))
    for path in build.folder().glob("*.program"):
        path.write_bytes(path.read_bytes()[:-9])
    assert not is_cached(edited("SIZE * 3"))


def test_the_envs_strings_and_names_never_reach_the_c(edited):
    text = '"); system("x"); /* \\ \n é'
    pair = Pair(edited(f"len({text!r} * 1 if action else 'évil_name')"))
    assert pair.play(10) == 0
    assert "system" not in (source := pair.engine.build.program.source) and source.isascii()


def test_code_that_grows_too_large_is_refused_at_a_stated_limit(edited, monkeypatch):
    monkeypatch.setattr("puffer.compiler.front.interpreter.MOST_WORK", 20_000)
    levels = "".join(
        f"def f{i}(x): return f{i + 1}(x) + f{i + 1}(x) if x > 99 else x\n" for i in range(40)
    )
    with pytest.raises(puffer.CompileError, match=r"edited.py:\d+: .* over 20,000 expressions"):
        puffer.make(edited("f0(self.place)", rest=levels + "def f40(x): return x"), compile=True)


def test_recursion_past_the_limit_is_left_to_python(edited):
    env = edited(
        "down(700 if self.episodes % 9 == 3 else 400)",
        rest="def down(n): return n and 1 + down(n - 1)",
    )
    pair = Pair(env, env_kwargs={"length": 2})
    assert 0 < pair.play(20) < 0.3
    assert "nest more than 500 deep" in next(iter(pair.engine.supervisor.traps)).reason


def test_without_a_c_compiler_the_message_names_the_extra(monkeypatch):
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(puffer.CompileError, match=r"no C compiler.*pip install ziglang"):
        puffer.make(Walk, compile=True)


@pytest.mark.no_sanitizer
def test_ziglang_stands_in_for_a_missing_c_compiler(monkeypatch):
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setenv("PATH", "")
    assert build.c_compiler()[-2:] == ["ziglang", "cc"]
    assert Pair(Walk).play(20) == 0


def test_a_failing_c_compiler_does_not_speak_to_the_user(monkeypatch):
    monkeypatch.setenv("CFLAGS", "-Dpc_thread=oops(")
    with pytest.raises(puffer.CompileError, match=r"no fault of the env's; see \S+\.log$"):
        puffer.make(Walk, compile=True)


def test_the_command_reports_the_speed_up_and_the_lines_that_trap(edited, capsys):
    edited("print() or 0 if len(self.trail) == 5 else 0")
    arguments = ["compile", "edited:Edited", "--seconds", "0.05", "--num-envs", "8"]
    assert main([*arguments, "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["compiled"] and found["speed_up"] > 0 and 0.05 < found["python_share"] < 0.2
    assert (found["reasons"][0]["line"], found["reasons"][0]["reason"]) == (6, "a call of print")
    assert main(arguments) == 0 and "edited.py:6: a call of print" in capsys.readouterr().out
    edited("print() or 0")
    assert main([*arguments, "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["compiled"] is False


@pytest.mark.no_sanitizer
def test_another_process_takes_the_program_from_the_cache_without_the_front_end():
    assert engine_of(puffer.make("CartPole-v1", compile=True)).build.translator
    script = (
        "import sys, puffer; envs = puffer.make('CartPole-v1', 2, compile=True); envs.reset()\n"
        "for _ in range(50): envs.step([0, 1])\n"
        "assert 'puffer.compiler.translate' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_fault_of_the_compiler_does_not_stop_auto(monkeypatch, capsys):
    monkeypatch.setattr("puffer.vector.compiled.building.translated", lambda translator: 1 / 0)
    assert not puffer.make(Walk, compile="auto").compiled
    assert "compiler failed with ZeroDivisionError" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("env", "package"), [("LunarLander-v3", "Box2D"), ("ALE/Pong-v5", "ale_py")]
)
def test_an_env_on_another_native_library_gets_a_line_and_that_librarys_name(env, package):
    pytest.importorskip(package)
    with pytest.raises(puffer.CompileError, match=rf"\.py:\d+: .*{package}'s"):
        puffer.make(env, compile=True)


def test_auto_spends_no_build_on_box2d(monkeypatch, capsys):
    pytest.importorskip("Box2D")
    monkeypatch.setattr("puffer.vector.compiled.building.built", lambda *_: pytest.fail("a build"))
    assert not puffer.make("LunarLander-v3", compile="auto").compiled
    assert "it simulates with Box2D" in capsys.readouterr().err
