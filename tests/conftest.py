import gc
import os
import shutil
import signal
import tempfile

import pytest
from hypothesis import settings

pytest_plugins = ["backends"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# A shell starts background jobs with SIGINT ignored, which children inherit; tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Tests run on every core at once, so an idle thread of torch or NumPy must sleep and not spin.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")


@pytest.fixture(autouse=True)
def _own_cache(monkeypatch, tmp_path_factory):
    """Whether training compiles an env depends on what is cached, so no test may find another's."""
    (caches := tmp_path_factory.getbasetemp() / "caches").mkdir(exist_ok=True)
    monkeypatch.setenv("PUFFER_CACHE", tempfile.mkdtemp(dir=caches))


@pytest.fixture(autouse=True)
def _sanitized_programs(monkeypatch, request):
    if "SANITIZER_FLAGS" in os.environ and "compile" in request.path.parent.name:
        monkeypatch.setenv("CFLAGS", os.environ["SANITIZER_FLAGS"])


def pytest_configure(config):
    """The processes of a run share one build of each env in ocean/envs."""
    if "PUFFER_TEST_LIBRARIES" not in os.environ:
        folder = os.environ["PUFFER_TEST_LIBRARIES"] = tempfile.mkdtemp(prefix="puffer-tests-")
        config.add_cleanup(lambda: shutil.rmtree(folder))


def pytest_addoption(parser):
    parser.addoption("--exhaustive", action="store_true", help="also run the tests marked so")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--exhaustive"):
        for item in items:
            if item.get_closest_marker("exhaustive"):
                item.add_marker(pytest.mark.skip(reason="needs --exhaustive"))


def pytest_collection_finish():
    """The test modules import torch, pandas and more, which each collection would search again."""
    gc.collect()
    gc.freeze()
