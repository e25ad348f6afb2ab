import os
import signal

from hypothesis import settings

pytest_plugins = ["backends"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# A shell starts background jobs with SIGINT ignored, which children inherit; tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Tests run on every core at once, so an idle thread of torch or NumPy must sleep and not spin.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
