"""Config files that were written for PufferLib."""

from argparse import Namespace

import pytest

from puffer.cli.settings import resolve
from puffer.config.files import apply_file, tuned
from puffer.config.settings import Config


def read(folder, name, text, env="cartpole", base=None):
    (folder / name).write_text(text)
    return apply_file(base or Config(), folder / name, env)


def test_pufferlibs_sections_mean_what_they_do_there(tmp_path, capsys):
    text = """
        [base]
        package = ocean
        env_name = puffer_cartpole
        rnn_name = Recurrent
        [vec]
        num_envs = 2
        num_workers = auto
        [env]
        num_envs = 512
        [policy]
        [rnn]
        input_size = 128
        hidden_size = 128
        [train]
        batch_size = auto
        bptt_horizon = 64 ; steps
        [sweep.train.gamma]
        min = 0.8
    """
    wanted = {"policy": {"core": "lstm", "hidden_size": 128}, "vec": {"num_envs": 1024}}
    assert read(tmp_path, "a.ini", text) == Config().updated(wanted | {"train": {"horizon": 64}})
    assert "not used: base.package, base.env_name, [sweep]" in capsys.readouterr().err


def test_one_run_sorts_every_key_that_is_passed_over(tmp_path, capsys):
    text = """
        [base]
        rnn_name = CourtLSTM
        [vec]
        backend = Multiprocessing
        num_workers = 4
        zero_copy = True
        [env]
        paddle_height = 50
        paddle_speed = 6
        points = 5
        [policy]
        channels = 8
        [train]
        data_dir = out
        vf_clip_coef = 0.3
        num_envs = 4
        beta1 = 0.8
        adam_eps = 1e-14
        [logging]
        group = mine
    """
    wanted = {"policy": {"core": "lstm"}, "train": {"adam_beta1": 0.8, "adam_eps": 1e-12}}
    assert read(tmp_path, "a.ini", text, "pong") == Config().updated(
        wanted | {"env": {"points": 5}}
    )
    unused, unmatched, limit = capsys.readouterr().err.splitlines()
    assert unused.endswith("not used: vec.zero_copy, train.data_dir, vec.backend, vec.num_workers")
    assert unmatched.endswith(
        "may learn differently: train.vf_clip_coef, env.paddle_height, "
        "env.paddle_speed (at most 1 here), policy.channels, "
        "train.num_envs (did you mean vec.num_envs?), logging.group"
    )
    assert "train.adam_eps is 1e-12" in limit


def test_typos_are_refused_together_and_the_notes_still_given(tmp_path, capsys):
    text = "[base]\nrnn_nam = None\n[env]\ngravty = 3\n[train]\ngama = 1\nprio_alpha = 1\n[polcy]"
    hints = r"base\.rnn_name\?.*mean gravity\?.*mean train\.gamma\?.*mean policy\?"
    with pytest.raises(ValueError, match=hints):
        read(tmp_path, "a.ini", text)
    assert "train.prio_alpha" in capsys.readouterr().err


def test_workers_are_kept_for_a_python_env(tmp_path):
    text = "[vec]\nbackend = Multiprocessing\nnum_workers = 2\nbatch_size = 8"
    vec = read(tmp_path, "a.ini", text, "Some-v0").vec
    assert (vec.backend, vec.num_workers, vec.batch_size) == ("Multiprocessing", 2, 8)


@pytest.mark.parametrize(
    ("horizon", "wanted", "said"),
    [("8", 8, "not used: train.batch_size"), ("auto", 8, ""), ("4", 4, "differently: train.batch")],
)
def test_a_batch_size_counts_every_agents_steps(tmp_path, capsys, horizon, wanted, said):
    text = "[base]\n[vec]\ntotal_agents = 12\n[env]\nagents = 4\n[train]\nbatch_size = 96\n"
    config = read(tmp_path, "a.ini", f"{text}bptt_horizon = {horizon}", "snake")
    assert (config.vec.num_envs, config.train.horizon) == (3, wanted)
    assert said in capsys.readouterr().err


def test_atari_skips_its_own_frames(tmp_path, capsys):
    text, env = "[base]\n[env]\nframeskip = 1\n[train]\nlearning_rate = 0.01", "ALE/Pong-v5"
    assert read(tmp_path, "a.ini", text, env, tuned(env)).env == {}
    said = capsys.readouterr().err
    assert "env.frameskip" in said and "for muon" in said


@pytest.mark.parametrize(
    ("written", "flags", "wanted"),
    [
        ("preprocess = none", {}, {"frameskip": 2}),
        ("", {"policy.preprocess": "none"}, {"frameskip": 2}),
        ("preprocess = none", {"policy.preprocess": "atari"}, {}),
    ],
)
def test_frameskip_is_kept_without_ataris_preprocessing(tmp_path, written, flags, wanted):
    path = tmp_path / "a.ini"
    path.write_text(f"[base]\n[policy]\n{written}\n[env]\nframeskip = 2")
    unset = dict.fromkeys(("algo", "seed", "learner", "device", "threads", "drop"))
    assert resolve(Namespace(config=path, settings=flags, **unset), "ALE/Pong-v5").env == wanted
