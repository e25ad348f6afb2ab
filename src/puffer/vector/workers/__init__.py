"""Worker processes: the pool, its transport through shared memory, and the worker's program."""
