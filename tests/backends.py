"""The backends that every test of Python envs runs on, as arguments of `puffer.make`."""

import pytest

import puffer

BACKENDS = {
    "serial": {"backend": "serial"},
    "multiprocessing": {"backend": "multiprocessing", "num_workers": 2},
}

# For what no backend can affect. Starting workers is most of a test's time.
serial_only = pytest.mark.parametrize("make", ["serial"], indirect=True)


@pytest.fixture(params=BACKENDS)
def make(request):
    """`puffer.make` on each backend in turn. What it makes is closed after the test."""
    made = []

    def make_on_backend(env, num_envs=None, **arguments):
        made.append(puffer.make(env, num_envs, **BACKENDS[request.param], **arguments))
        return made[-1]

    yield make_on_backend
    for envs in made:
        envs.close()
