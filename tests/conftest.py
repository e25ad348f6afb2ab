from hypothesis import settings

pytest_plugins = ["backends"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
