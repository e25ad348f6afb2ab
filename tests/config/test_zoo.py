"""Config files that were written for the Stable-Baselines3 Zoo."""

import pytest

from puffer.config.files import apply_file, tuned
from puffer.config.settings import Config
from puffer.errors import UserError

FILE = """
atari:
  env_wrapper:
    - stable_baselines3.common.atari_wrappers.AtariWrapper
  frame_stack: 4
Walk-v1: &walking
  policy: 'MlpPolicy'
  n_envs: 3
  n_timesteps: !!float 2e4
  n_steps: 40
  batch_size: 60
  n_epochs: 5
  learning_rate: 7e-4
  clip_range: lin_0.3
  normalize: "dict(norm_obs=False)"
  frame_stack: 2
  policy_kwargs: "dict(log_std_init=-1.5,
                       activation_fn=nn.ReLU,
                       net_arch=[dict(pi=[24, 24, 24], vf=[24, 24, 24])])"
Run-v1:
  <<: *walking
  learning_rate: lin_2e-3
  clip_range: 0.1
CartPole-v1:
  gamma: 0.5
  policy_kwargs:
"""


@pytest.fixture
def read(tmp_path):
    def read(text, env="Walk-v1"):
        (tmp_path / "ppo.yml").write_text(text)
        return apply_file(tuned(env), tmp_path / "ppo.yml", env)

    return read


def test_an_entry_is_read_in_our_terms(read):
    train = {"total_timesteps": 20_000, "horizon": 40, "minibatch_size": 60, "update_epochs": 5}
    train |= {"learning_rate": 7e-4, "anneal_lr": False, "clip_coef": 0.3, "final_clip_coef": 0}
    train |= {"normalize_observations": False}
    policy = {"hidden_size": 24, "num_layers": 3, "activation": "relu", "initial_log_std": -1.5}
    wanted = {"train": train, "policy": policy | {"frame_stack": 2}, "vec": {"num_envs": 3}}
    assert read(FILE) == Config().updated(wanted)


def test_an_entry_overrides_what_it_merges(read):
    train = read(FILE, "my_envs:Run-v1").train
    assert (train.horizon, train.learning_rate, train.anneal_lr) == (40, 2e-3, True)
    assert (train.clip_coef, train.final_clip_coef) == (0.1, None)


def test_an_env_finds_the_entry_that_stands_for_it(read):
    assert read(FILE, "cartpole").train.gamma == 0.5
    assert read(FILE, "ALE/Pong-v5") == tuned("ALE/Pong-v5")  # and does not stack its stacks
    assert read(FILE + "default:\n  gamma: 0.25", "Swim-v0").train.gamma == 0.25


def test_the_rest_is_noted_and_no_code_is_run(read, tmp_path, capsys):
    code = f"open('{tmp_path}/ran', 'w')"
    text = f"""
    Walk-v1:
      use_sde: true
      clip_range_vf: 0.5
      target_kl: null
      env_wrapper:
        - my.Skip: {{frames: 2}}
      policy_kwargs: "dict(net_arch=[8, 4], log_std_init=-3, activation_fn={code})"
      env_kwargs: "dict(size=(2, 3), name='4', log={code})"
    """
    assert read(text) == Config(env={"size": (2, 3), "name": "4"})
    assert not (tmp_path / "ran").exists()
    said = capsys.readouterr().err
    assert "not used: target_kl\n" in said
    assert (
        "use_sde, clip_range_vf, env_wrapper my.Skip, policy_kwargs.net_arch, "
        "policy_kwargs.log_std_init, policy_kwargs.activation_fn, env_kwargs.log\n"
    ) in said


def doubling(template):
    rows = (f"k{n + 1}: &k{n + 1} " + template.replace("@", f"*k{n}") for n in range(25))
    return "k0: &k0 {a: 1}\n" + "\n".join(rows) + "\nWalk-v1: *k25"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Fly-v0: {gamma: 1}", "no entry for Walk-v1"),
        ("Walk-v0: {gamma: 1}", "no entry for Walk-v1; rename Walk-v0"),
        ("Walk-v1:", "holds no settings"),
        ("", "an entry for each env id"),
        ("Walk-v1: {gama: 1, n_steps: 0}", r"mean gamma\?.*Walk-v1\.n_steps must be"),
        ("Walk-v1: {learning_rate: exp_0.1}", r"Walk-v1\.learning_rate must be a number"),
        ("Walk-v1:\n  gamma: 1\n  gamma: 0", "line 3: gamma is given twice"),
        ("Walk-v1: {gamma: 1}\nWalk-v1: {gamma: 0}", "line 2: Walk-v1 is given twice"),
        ("Walk-v1: {policy_kwargs: exit()}", "no code is run"),
        ("Walk-v1: {policy_kwargs: " + "-" * 2000 + "1}", "no code is run"),
        ("Walk-v1: !!python/object/apply:os.getcwd []", "line 1: it is not plain"),
        ("Walk-v1: {gamma: !!float high}", "valid YAML"),
        ("Walk-v1:\n\tgamma: 1", "line 2: .*valid YAML"),
        ("Walk-v1: {gamma: " + "9" * 5000 + "}", "at most 2048 characters"),
        ("Walk-v1: &self {env_kwargs: *self}", "nested more than 32"),
        ("Walk-v1: " + "[" * 1000, "nested more than 32"),
        (doubling("[@, @]"), "aliases expand"),
        (doubling("{<<: [@, @]}"), "aliases expand|nested more"),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_is_refused_with_its_file(read, text, message):
    with pytest.raises(UserError, match=rf"ppo\.yml: .*({message})"):
        read(text)


def test_an_off_policy_entry_is_read_with_its_algorithm(tmp_path):
    entry = "Walk-v1: {n_envs: 2, train_freq: 4, gradient_steps: -1, batch_size: 40, n_steps: 3, "
    (tmp_path / "td3.yml").write_text(entry + "noise_type: normal, noise_std: 0.3, tau: 0.1}")
    config = apply_file(tuned("Walk-v1", "td3"), tmp_path / "td3.yml", "Walk-v1")
    train = {"train_freq": 4, "gradient_steps": 8, "minibatch_size": 40, "n_steps": 3}
    wanted = {"train": train | {"action_noise": 0.3, "tau": 0.1}, "vec": {"num_envs": 2}}
    assert config == Config.defaults("td3").updated(wanted)
    with pytest.raises(UserError, match=r"ppo does not use train\.action_noise"):
        apply_file(tuned("Walk-v1"), tmp_path / "td3.yml", "Walk-v1")
