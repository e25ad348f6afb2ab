"""Python's builtins and NumPy for compiled code, mostly as Python that is itself compiled.

Such a function never runs as it stands. The classes, dtypes and fixed shapes of its arguments are
constants to it, so its tests of them cost nothing, and a `for` over a tuple is unrolled.
"""
