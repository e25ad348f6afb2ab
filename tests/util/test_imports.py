import subprocess
import sys


def test_no_helper_loads_numpy():
    script = """
import importlib, pkgutil, sys, puffer.util
for module in pkgutil.iter_modules(puffer.util.__path__):
    print(importlib.import_module(f"puffer.util.{module.name}").__name__)
assert "numpy" not in sys.modules
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0 and "puffer.util.spawn" in result.stdout, result.stderr
