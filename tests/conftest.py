import signal

from hypothesis import settings

pytest_plugins = ["backends"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# A shell starts background jobs with SIGINT ignored, which children inherit; tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)
