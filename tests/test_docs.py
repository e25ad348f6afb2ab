"""Follows each page of the manual as a reader would. docs/contributing.md gives the rules."""

import re
import runpy
import shlex
import subprocess
import sys
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import pytest

import puffer
from puffer import cli
from puffer.cli import settings
from puffer.config.files import apply_file
from puffer.config.settings import FIELDS, Config
from puffer.ocean.compile import ISA_FLAGS
from puffer.training import session
from puffer.vector.ray import cluster

ROOT = Path(__file__).resolve().parent.parent
README, TUTORIAL = ROOT / "README.md", ROOT / "docs" / "tutorial.md"
C_TUTORIAL = ROOT / "docs" / "writing-an-env.md"
PAGES = [README, *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"(?:^<!-- not run: (\S.*?) -->\n)?^```(\w*)\n((?s:.*?))^```$", re.MULTILINE)
COMMAND = re.compile(r"(?:\./|(?:\S*python|torchrun .*) -m )?puffer (.+)")
BRIEF = {
    "train": {"total_timesteps": 2048, "eval_episodes": 8, "threads": 1},
    "vec": {"num_envs": 8},
}


@dataclass
class Block:
    excuse: str  # why it cannot run, if it cannot
    language: str
    text: str

    def commands(self):
        """The words after `puffer`, for each line of a shell block that starts it."""
        lines = self.text.replace("\\\n", " ").splitlines() if self.language == "sh" else []
        return [shlex.split(it[1], comments=True) for it in map(COMMAND.fullmatch, lines) if it]


def blocks(page):
    return [Block(*parts) for parts in BLOCK.findall(page.read_text())]


def prose(page):
    return BLOCK.sub("", page.read_text())


def runnable(page):
    kinds = ("python", "diff", "ini", "toml")
    return [it for it in blocks(page) if not it.excuse and (it.language in kinds or it.commands())]


def edit(diff):
    """Apply a diff to the one header in the current folder."""
    (header,) = Path().glob("*.h")
    lines = diff.splitlines()
    old, new = ("\n".join(line[1:] for line in lines if line[0] != other) for other in "+-")
    assert header.read_text().count(old) == 1, old
    header.write_text(header.read_text().replace(old, new))


@pytest.fixture
def follow(capfd, tmp_path, monkeypatch):
    """Does what a page says, in an empty folder, and returns what each step of it printed."""
    (tmp_path / "my énvs").mkdir()
    monkeypatch.chdir(tmp_path / "my énvs")
    monkeypatch.setenv("PUFFER_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(cluster, "connected", lambda _: pytest.fail("mark this block `not run`"))
    names = {"__name__": "reader"}

    def follow_page(page):
        said = []
        for block in runnable(page):
            if saved := re.match(r"# (\w+\.py)\n", block.text):
                Path(saved[1]).write_text(block.text)
                monkeypatch.syspath_prepend(Path.cwd())
            elif block.language == "python":
                exec(compile(block.text, page.name, "exec"), names)
                said.append(capfd.readouterr().out)
            elif block.language == "diff":
                edit(block.text)
            elif block.language != "sh":
                (file := tmp_path / f"settings.{block.language}").write_text(block.text)
                apply_file(Config(), file, "cartpole")
            for words in block.commands():
                assert cli.main(words) == 0, words
                said.append(capfd.readouterr().out)
        return said

    yield follow_page
    for value in names.values():
        if isinstance(value, puffer.VecEnv):
            value.close()


def test_the_readme_solves_cartpole_twice(follow):
    command, score = follow(README)
    assert ": reached)" in command
    assert float(score) >= 475


def test_the_tutorial_goes_from_a_python_env_to_an_exported_policy(follow):
    checked, shape, compiled, trained, scores, evaluated, _, _, docked = follow(TUTORIAL)
    assert "no problems found" in checked and shape == "(256, 4)\n" and "same bytes" in compiled
    assert float(trained) > 0.8 and float(scores.split()[1]) > 0.9
    assert "success rate" in evaluated and Path("runs/ferry/plot.png").is_file()
    assert docked == "True\n"


def test_the_c_tutorial_gives_an_env_that_passes_its_checks_and_is_learnt(follow):
    _, first_run, checked, second_run, evaluated, _ = follow(C_TUTORIAL)
    assert ": reached)" in first_run and ": reached)" in second_run
    assert re.search(r"eval runs/\S+ --env puck.h", second_run)
    assert "no problems found" in checked
    assert re.search(rf"vectorised .*{[*ISA_FLAGS][-1]}", checked)
    assert float(re.search(r"return (\S+)", evaluated)[1]) > 0.9
    assert float(re.search(r"env/miss: (\S+)", evaluated)[1]) < 0.25


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page not in (README, TUTORIAL, C_TUTORIAL) and runnable(page)],
    ids=lambda page: page.name,
)
def test_a_pages_examples_run(page, follow, monkeypatch):
    def run_briefly(env, config, *arguments, run=session.run, **keywords):
        return run(env, config.updated(BRIEF), *arguments, **keywords)

    monkeypatch.setattr(session, "run", run_briefly)
    follow(page)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_example_parses_whether_or_not_it_can_run(page, monkeypatch):
    def only_read_settings(arguments):
        if hasattr(arguments, "config"):
            arguments.config = None  # neither it nor a header exists here
            settings.resolve(arguments, None if str(arguments.env)[-2:] == ".h" else arguments.env)

    for name in cli.COMMANDS:
        monkeypatch.setattr(import_module(f"puffer.cli.{name}"), "run", only_read_settings)
    commands = [shlex.split(line) for line in re.findall(r"`\./puffer (\w+ [^`]+)`", prose(page))]
    for block in blocks(page):
        assert block.language, f"a block must name its language:\n{block.text}"
        if block.language == "python":
            compile(block.text, page.name, "exec")
        commands += block.commands()
    for words in commands:
        assert cli.main(words) == 0, words


def test_the_page_of_settings_has_each_with_its_default_and_its_choices():
    page = (ROOT / "docs" / "settings.md").read_text()
    rows = re.findall(r"^\| `(\w+\.\w+)` \| (\S+) \| (.+) \|$", page, re.MULTILINE)
    fields = {f"{part}.{key}": FIELDS[part][key] for part in FIELDS for key in FIELDS[part]}
    defaults = [(name, str(field.default).lower()) for name, field in fields.items()]
    assert sorted(row[:2] for row in rows) == sorted(defaults)
    for name, _, meaning in rows:
        assert all(f"`{one}`" in meaning for one in fields[name].metadata["rule"].choices), name


def test_the_page_of_algorithms_has_each_default_that_is_not_ppos():
    page = (ROOT / "docs" / "algorithms.md").read_text()
    head, *rows = (
        [cell.strip(" `") for cell in line.split("|")[1:-2]]
        for line in re.findall(r"^\| (?:Setting|`\w+\.\w+`) .+", page, re.MULTILINE)
    )

    def defaults(algo):
        config = Config.defaults(algo)
        keys = [(part, key) for part in config.fields for key in config.fields[part]]
        return {".".join(one): str(vars(vars(config)[one[0]])[one[1]]).lower() for one in keys}

    for column, algo in enumerate(head[1:], 1):
        shown = {row[0]: row[column] for row in rows if row[column]} | {"train.algo": algo}
        assert shown.items() <= defaults(algo).items() <= (defaults("ppo") | shown).items()


def test_every_link_leads_to_a_file_and_its_heading():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name} links to {target}"
            titles = re.findall(r"^#+ (.+)", prose(path), re.MULTILINE) if anchor else [""]
            anchors = [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
            assert anchor in anchors, f"{page.name} links to {target}#{anchor}"


def test_the_generated_references_are_up_to_date():
    """If not, run `python docs/make_reference.py`. NumPy's versions group names differently."""
    for name, write in runpy.run_path(str(ROOT / "docs" / "make_reference.py"))["PAGES"].items():
        page, fresh = (ROOT / "docs" / name).read_text(), write()
        words = [set(re.findall(r"`(\w+)`", text)) for text in (page, fresh)]
        assert words[0] == words[1] if name == "subset.md" else page == fresh, name


def test_the_site_builds_in_strict_mode_with_a_search_index(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "set_attr_each" in (tmp_path / "search" / "search_index.json").read_text()


def test_the_manual_uses_the_fields_own_terms():
    avoided = "advantage trace|likeliest|[Mm]ade envs|that counted|restarts within"
    avoided += "|a flag is set|sets (?:a|its) flag"
    for file in [*PAGES, *ROOT.glob("src/**/*.py"), *ROOT.glob("examples/*.py")]:
        assert not re.findall(avoided, file.read_text()), file


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if page.name not in README.read_text()] == []


def test_nothing_says_to_install_puffer_by_its_name():
    for file in [*PAGES, *ROOT.glob("src/**/*.py")]:
        assert not re.search(r"pip install ['\"]?puffer\b", file.read_text()), file
