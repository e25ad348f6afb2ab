import subprocess
import sys

import pytest


def run(code):
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120)


@pytest.mark.parametrize(
    "imports",
    [
        "import gymnasium, puffer",
        "import puffer.vector, gymnasium",
        "import puffer, importlib.util; importlib.util.find_spec('gymnasium'); import gymnasium",
    ],
)
def test_the_ids_are_registered_whatever_the_order_of_imports(imports):
    run(
        f"{imports}; gymnasium.make('puffer/cartpole-v0').reset()\n"
        "assert type(gymnasium.__spec__.loader).__name__ == 'SourceFileLoader'"
    )


def test_importing_puffer_and_listing_envs_load_neither_numpy_nor_gymnasium():
    run(
        "import sys, puffer.cli; puffer.cli.main(['list'])\n"
        "assert not {'numpy', 'gymnasium'} & sys.modules.keys()"
    )
