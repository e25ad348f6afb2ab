"""Reads settings from files, and finds an env's tuned ones."""

import os
import tomllib
from pathlib import Path

from puffer.ocean import catalog
from puffer.training.config import Config


def apply_file(config: Config, path: str | os.PathLike[str]) -> Config:
    """`config` under the settings in a TOML file."""
    try:
        layer = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ValueError(f"cannot read the config {path}: {error.strerror}") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise ValueError(f"{path} is not valid TOML: {error}") from None
    for key, value in layer.items():
        if not isinstance(value, dict):
            raise ValueError(f"{path}: {key} must come under a section, such as [train]")
    return config.updated(layer, f"{path}: ")


def as_toml(config: Config) -> str:
    """Every setting, in a form that `apply_file` reads back."""
    import tomli_w

    layer = {
        section: {key: "none" if value is None else value for key, value in vars(entries).items()}
        for section, entries in vars(config).items()
        if section != "env"
    }
    return tomli_w.dumps(layer | {"env": {k: v for k, v in config.env.items() if v is not None}})


def tuned(env_name: str | None) -> Config:
    """The defaults, under the env's own settings if it has any."""
    name = catalog.find(env_name) if env_name else None
    if name and catalog.settings(name).is_file():
        return apply_file(Config(), catalog.settings(name))
    return Config()
