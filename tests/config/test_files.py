"""Configs as people write them."""

import math
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from puffer.config.files import apply_file, as_toml
from puffer.config.settings import Config
from puffer.core.recipe import EnvRecipe, EnvSource

PLAIN = """\
# A short run, for café users
[train]
total_timesteps = 2000000
horizon = 32
learning_rate = 0.003
anneal_lr = false
[env]
max_steps = 1000
"""
WANTED = Config().updated(
    {
        "train": {
            "total_timesteps": 2_000_000,
            "horizon": 32,
            "learning_rate": 0.003,
            "anneal_lr": False,
        },
        "env": {"max_steps": 1000},
    }
)


def read(folder, name, data, env="cartpole"):
    (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return apply_file(Config(), folder / name, env)


@pytest.mark.parametrize("name", ["run.toml", "run.ini", "RUN.INI", "run.txt"])
@pytest.mark.parametrize(
    "data",
    [
        PLAIN,
        *(
            PLAIN.replace("2000000", n)
            for n in ("2e6", "2_000_000", "2M", "2000k", '"2e6"', "'2m'")
        ),
        PLAIN.replace("1000\n", "1k\n"),
        PLAIN.replace("1000\n", '"1000"\n'),
        PLAIN.replace("horizon", "bptt_horizon"),
        PLAIN.replace("0.003", '"3e-3"  # quoted'),
        PLAIN.replace("false", "False  # as in Python"),
        PLAIN.replace("learning_rate", "Learning-Rate"),
        PLAIN.replace("\n", " \n\t"),
        PLAIN.replace("\n", "\r\n"),
        PLAIN.upper(),
        PLAIN.rstrip(),
        *(PLAIN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
    ],
    ids=lambda data: "",
)
def test_every_spelling_gives_the_same_run(tmp_path, name, data):
    assert read(tmp_path, name, data) == WANTED


@pytest.mark.parametrize("name", ["run.toml", "run.ini"])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[train]\ngamma = 0,99", r"train\.gamma .*comma"),
        ("[train]\ntotal_timesteps = 1,000,000", r"train\.total_timesteps .*comma"),
        ("[train]\ntotal_timesteps = 500.000", r"train\.total_timesteps .*ambiguous"),
        ("[env]\ngravity = 9,8", r"env\.gravity .*comma"),
        ("[train]\ngamma = 0.9\ngamma = 0.8", r"line 3: train\.gamma is given twice"),
        ("[train]\ngamma = 0.9\nGamma = 0.8", r"train\.gamma is given twice"),
        ("[train]\nhorizon = 8\nbptt_horizon = 8", r"train\.horizon is given twice"),
        ("[train]\ngamma = 0.9\n[Train]\ngamma = 0.8", r"train\.gamma is given twice"),
        ("[env]\nforce = 1\nFORCE = 2", r"env\.FORCE is given twice"),
        ("[train]\ngama = 0.9", r"train\.gama; did you mean train\.gamma"),
        ("[train]\nn_steps = 9", r"did you mean train\.horizon"),
        ("[train]\nn_envs = 9", r"did you mean vec\.num_envs"),
        ("[train]\nhidden_size = 9", r"did you mean policy\.hidden_size"),
        ("[train]\nbatch_size = 4096", r"train\.batch_size; a rollout holds"),
        ("[env]\ngravty = 1", r"env\.gravty.*did you mean gravity"),
        ("[trian]\ngamma = 0.9", "did you mean train"),
        ("[train]\nhorizon = 2.5", r"train\.horizon must be a whole"),
        ("[train]\ngamma = nan", r"train\.gamma must be a number"),
        ("gamma = 0.9", "must come under a section"),
        ("[train]\ngamma", "line 2, 'gamma'"),
        ("\0\1\2", "is not a config"),
    ],
)
def test_a_mistake_is_refused_with_its_file_and_key(tmp_path, name, text, message):
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        read(tmp_path, name, text)


def test_one_error_names_every_mistake(tmp_path):
    text = "[train]\ngama = 1\nhorizon = 0\nmin_learning_rate = 1\n[env]\npole_length = 1\n[trian]"
    with pytest.raises(ValueError) as refusal:
        read(tmp_path, "a.ini", text)
    said = str(refusal.value)
    assert re.search(r"gama.*horizon must.*min_learning_rate.*pole_length.*trian", said)
    assert re.findall(r"did you mean (\S+)\?", said) == ["train.gamma", "train"]


@pytest.mark.parametrize("typo", ["gamam", "sede", "learningrate", "total_timestep", "horizen"])
def test_a_typo_gets_a_hint(tmp_path, typo):
    with pytest.raises(ValueError, match=rf"did you mean train\.{typo[:2]}"):
        read(tmp_path, "a.ini", f"[train]\n{typo} = 1")


def recorded(parameters):
    saved = EnvRecipe(EnvSource("Some-v0"), kwargs=parameters).record()
    return as_toml(Config(env=saved.parameters), saved.unrecorded)


def test_a_run_reads_back_long_parameters(tmp_path):
    parameters = {
        "prices": [day / 7 for day in range(30_000)],
        "names": [("é", '"\\')] * 100,
        "maze": "01" * 50_000 + "x",
        "table": "1," * 50_000 + " and so on",
        "huge": 7**4000,
    }
    for line_end in ("\n", "\r\n"):
        text = recorded(parameters).replace("\n", line_end)
        assert read(tmp_path, "config.toml", text, None).env == parameters


def test_a_parameter_that_a_file_cannot_hold_is_named_when_it_is_read(tmp_path, capsys):
    loop = []
    loop.append(loop)
    text = recorded({"book": "a" * (31 << 20), "loop": loop, "digits": 10**5000, "size": 3})
    assert read(tmp_path, "config.toml", text, None).env == {"size": 3}
    assert "also had env.book, env.digits, env.loop," in capsys.readouterr().err


def test_a_run_reads_back_however_many_parameters(tmp_path):
    text = recorded({f"weight_{number}": -1.1e-100 / 7 for number in range(20_000)})
    assert len(read(tmp_path, "config.toml", text, None).env) > 4000


@pytest.mark.parametrize(
    ("name", "start", "end"),
    [
        ("a.toml", "# ", ""),
        ("a.toml", '[env]\n[train]\ngamma = "', '"'),
        ("a.toml", "[env]\nsize = ", ""),
        ("a.ini", '[env]\nname = "', '"'),
        ("a.yml", '[env]\nname = "', '"'),
    ],
)
def test_other_long_text_is_refused_with_the_limit(tmp_path, name, start, end):
    with pytest.raises(ValueError, match="at most 262144 characters"):
        read(tmp_path, name, start + "1" * 300_000 + end)


def test_an_endless_file_is_refused():
    with pytest.raises(ValueError, match="at most 64 MiB"):
        apply_file(Config(), "/dev/zero")


def test_a_python_envs_parameters_keep_their_case_and_get_their_types(tmp_path):
    text = '[env]\nN = 3\nrate = 0.5\nmap = "8x8"\nsizes = [1, 2.5]\nslip = False\nmode = None'
    wanted = {"N": 3, "rate": 0.5, "map": "8x8", "sizes": [1, 2.5], "slip": False, "mode": None}
    for name in ("a.toml", "a.ini"):
        assert repr(read(tmp_path, name, text, "Some-v0").env) == repr(wanted)


@pytest.mark.parametrize("name", ["a.toml", "a.ini"])
def test_a_word_keeps_its_meaning_where_it_is_a_value_of_its_own(tmp_path, name):
    text = "[vec]\naddress = auto\nnum_workers = auto\n[policy]\ndrop = auto\n[env]\nfloor = -inf"
    config = read(tmp_path, name, text, "Some-v0")
    assert (config.vec.address, config.vec.num_workers) == ("auto", None)
    assert (config.policy.drop, config.env) == (("auto",), {"floor": -math.inf})


def test_any_space_may_follow_a_comma_between_keys(tmp_path):
    assert read(tmp_path, "a.ini", "[policy]\ndrop = b,\xa0a,\t'c'").policy.drop == ("a", "b", "c")


TEXT = st.text("a1.,[\"'\\ #=\n\x7fé\u2028") | st.sampled_from(
    ["4", "none", "inf", " a", "1,5", "[1]"]
)
FLOATS = st.floats(allow_nan=False, allow_infinity=False)
VALUES = st.recursive(st.none() | st.booleans() | st.integers() | FLOATS | TEXT, st.lists)


@given(st.dictionaries(TEXT, VALUES, max_size=3))
def test_a_written_config_reads_back_the_same(tmp_path_factory, parameters):
    config = WANTED.updated({"env": parameters})
    back = read(tmp_path_factory.getbasetemp(), "written.toml", as_toml(config), None)
    assert repr(back) == repr(config)
