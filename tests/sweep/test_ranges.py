import optuna
import pytest

from puffer.config.files import apply_file
from puffer.config.settings import Config
from puffer.sweep import ranges


def read(tmp_path, text):
    path = tmp_path / "ranges.toml"
    path.write_text(text)
    return ranges.from_file(path, Config(), "cartpole")


def draws(found, count=150):
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    distributions = {name: one.distribution() for name, one in found.items()}
    points = [study.ask(distributions).params for _ in range(count)]
    return {name: [one.value(point[name]) for point in points] for name, one in found.items()}


def test_each_scale_covers_its_range_and_stays_within_it(tmp_path, capsys):
    text = """
        [sweep.train]
        learning-rate = {min = 1e-5, max = 0.1, scale = "log"}
        gamma = {min = 0.9, max = 0.9999, scale = "logit"}
        horizon = {min = 8, max = 32, scale = "pow2"}
        update_epochs = {min = 1, max = 3}
        total_timesteps = ["10k", 20_000]
        [sweep.policy]
        activation = ["relu", "tanh"]
        [sweep.env]
        Max-Steps = [5, 6]
    """
    drawn = draws(read(tmp_path, text))
    rates, gammas = sorted(drawn.pop("train.learning_rate")), sorted(drawn.pop("train.gamma"))
    assert 1e-5 <= rates[0] < 3e-4 < rates[75] < 3e-3 < rates[-1] <= 0.1
    assert 0.9 <= gammas[0] < 0.99 < gammas[75] < 0.999 < gammas[-1] <= 0.9999
    assert {name: set(values) for name, values in drawn.items()} == {
        "train.horizon": {8, 16, 32},
        "train.update_epochs": {1, 2, 3},
        "train.total_timesteps": {10_000, 20_000},
        "policy.activation": {"relu", "tanh"},
        "env.max_steps": {5, 6},
    }
    assert apply_file(Config(), tmp_path / "ranges.toml") == Config()
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    "train",
    [
        {},
        {"gamma": 1, "gae_lambda": 0, "learning_rate": 0, "horizon": 1, "minibatch_size": 16},
        {"learning_rate": 10, "vf_coef": 1000, "ent_coef": 100, "total_timesteps": 1},
    ],
)
def test_default_ranges_hold_only_legal_settings_around_any_start(train):
    config = Config().updated({"train": train})
    for name, values in draws(found := ranges.defaults(config, vary_length=True), 30).items():
        first = found[name].value(found[name].point(ranges.current(config, name)))
        for value in (first, min(values), max(values)):
            assert ranges.current(ranges.applied(config, {name: value}), name) == value


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train.gama = [0.9]", "did you mean train.gamma"),
        ("train.gamma = {min = 0.9, max = 2}", "from 0 to 1"),
        ("train.gamma = {min = 0.9, max = 0.5}", "more than max"),
        ("train.gamma = {min = 0.9, max = 1, scale = 'logit'}", "less than 1"),
        ("train.gamma = {min = 0, max = 1, scale = 'log'}", "more than 0"),
        ("train.gamma = {min = 0, max = 1, scal = 'log'}", "did you mean scale"),
        ("train.horizon = {min = 8, max = 24, scale = 'pow2'}", "powers of two"),
        ("train.horizon = 8", "list of choices"),
        ("train.horizon = []", "list of choices"),
        ("policy.activation = {min = 'relu', max = 'tanh'}", "not a number"),
        ("train.seed = [1, 2]", "its own seed"),
        ("env.gravty = [1]", "gravity"),
        ("gamma = [0.9]", "under a section"),
    ],
)
def test_a_bad_range_is_refused_by_name(tmp_path, line, message):
    with pytest.raises(ValueError, match=f"ranges.toml: sweep.*{message}"):
        read(tmp_path, f"[sweep]\n{line}")


@pytest.mark.parametrize(
    ("algo", "own"),
    [("a2c", "horizon"), ("dqn", "exploration_fraction"), ("ddpg", "action_noise"), ("sac", "tau")],
)
def test_each_algorithms_default_ranges_give_settings_that_it_takes(algo, own):
    config = Config.defaults(algo)
    drawn = draws(ranges.defaults(config, vary_length=True), 20)
    assert len(set(drawn[f"train.{own}"])) > 1
    for name, values in drawn.items():
        section, key = name.split(".")
        for value in values:
            assert ranges.current(config.updated({section: {key: value}}), name) == value
