import linecache
import subprocess
import sys

import pytest

from puffer.compiler.front.source import NoSource, definition_of


def loaded(path, text):
    path.write_text(text)
    exec(compile(text, str(path), "exec"), names := {})
    return names


def test_a_file_that_was_edited_after_loading_is_not_taken_for_the_function(tmp_path):
    names = loaded(tmp_path / "env.py", "def reward():\n    return 1\n")
    assert definition_of(names["reward"].__code__, names, False).node.name == "reward"
    (tmp_path / "env.py").write_text("def reward():\n    return 2.5\n")
    with pytest.raises(NoSource, match="reward has changed since Python loaded it"):
        definition_of(names["reward"].__code__, names, False)


def test_lambdas_on_one_line_are_told_apart(tmp_path):
    names = loaded(tmp_path / "env.py", "pair = lambda: 1, lambda: 2\n")
    nodes = [definition_of(one.__code__, names, False).node for one in names["pair"]]
    assert [node.body.value for node in nodes] == [1, 2]


def test_a_notebook_cell_is_found_although_it_was_compiled_piece_by_piece(monkeypatch):
    cell, name = "import math\ndef reward(x):\n    return math.sin(x)\n", "<cell-1>"
    monkeypatch.setitem(linecache.cache, name, (len(cell), None, cell.splitlines(True), name))
    exec(compile(cell.replace("import math", ""), name, "exec"), names := {})
    assert (
        definition_of(names["reward"].__code__, names, False).source.text(3) == "return math.sin(x)"
    )


def test_code_with_no_source_gets_a_reason():
    exec(compile("def reward(): return 1", "<nowhere>", "exec"), names := {})
    with pytest.raises(NoSource, match="not available; put it in a file"):
        definition_of(names["reward"].__code__, names, False)


def test_a_function_given_with_dash_c_is_found():
    script = (
        "from puffer.compiler.front.source import definition_of\n"
        "def reward(): return 1\n"
        "print(definition_of(reward.__code__, globals(), False).node.name)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "reward\n"
