import os
import re

import numpy_snippets
import pytest
import python_snippets
from differential import disagreements

from puffer.compiler.front import registry
from puffer.compiler.model.kinds import module_of

CASES = python_snippets.CASES | numpy_snippets.CASES
PAST_OUR_NUMBERS = ("64 bits", "too large for a float", "no finite float")
# Snippets are slow to build under the sanitizers, so these topics wait for --exhaustive there.
LONG = (
    *("pandas", "reductions", "RandomState", "array operators", "unary ufuncs", "searching"),
    *("objects", "shaping", "iterators", "binary ufuncs", "making arrays", "arithmetic"),
    *("python's random", "Generator", "math", "flow", "functions"),
)
MARKS = dict.fromkeys(LONG, pytest.mark.exhaustive) if "SANITIZER_FLAGS" in os.environ else {}


@pytest.mark.parametrize("topic", [pytest.param(one, marks=MARKS.get(one, ())) for one in CASES])
def test_compiled_code_gives_pythons_bits_or_leaves_an_error_to_python(topic, tmp_path):
    found = disagreements(CASES[topic], tmp_path, python_snippets.DEFINITIONS, PAST_OUR_NUMBERS)
    assert not found, "\n".join(found)


def test_every_supported_name_is_in_a_snippet():
    """MuJoCo's are in test_mujoco.py."""
    text = python_snippets.DEFINITIONS + "\n".join(one for own in CASES.values() for one in own)
    used = set(re.findall(r"\w+", text))
    functions = {
        entry.target.__name__
        for entry in registry.FUNCTIONS.values()
        if not registry.is_library(entry.target)
        and not module_of(entry.target).startswith(("_operator", "puffer.emulation", "mujoco"))
    }
    tables = [table for name, table in registry.OBJECT_METHODS.items() if "mujoco" not in name]
    tables += registry.METHODS.values()
    methods = {name for table in tables for name in table}
    assert {name for name in functions | methods if not name.startswith("__")} - used == set()


def test_the_comparison_notices_a_wrong_result(tmp_path, monkeypatch):
    wrong = registry.FUNCTIONS[id(max)]._replace(target=min)
    monkeypatch.setitem(registry.FUNCTIONS, id(min), wrong)
    (found,) = disagreements(["min(p, q)"], tmp_path)
    assert "when compiled, but" in found


@pytest.mark.parametrize(
    ("snippet", "reason"),
    [
        ("print(p)", "a call of print"),
        ("np.fft.fft(v)", "a call of numpy's fft"),
        ("2**70 + p", "does not fit 64 bits"),
        ("p is q", "`is` between two values of type int"),
        ("made = (one for one in items); list(made), list(made)", "generator or an iterator twice"),
        ("state.kept = lambda: p; 0", "storing a function"),
        ("{(Base(p), 1): 1}", "a Base as a key"),
        ("list({Base(p), Base(q)})", "the order of a set of objects"),
        ("np.mean(column)", "take its .values"),
        ("made = ()\nfor one in items: made = (made,)\nmade", "nested"),
        ("[" + "p, " * 5000 + "]", "more than 4096 items"),
    ],
    ids=lambda value: value[:30],
)
def test_what_is_not_supported_is_left_to_python_with_a_reason(snippet, reason, tmp_path):
    (found,) = disagreements([snippet], tmp_path, python_snippets.DEFINITIONS)
    assert "left to Python: " in found and reason in found
