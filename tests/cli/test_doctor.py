import json
import sys

import torch

from puffer.cli import main
from puffer.util import machine


def test_doctor_reports_the_machine(capfd):
    assert main(["doctor", "--json"]) == 0
    report = json.loads(capfd.readouterr().out)
    assert (report["cores"], report["torch"]) == (machine.usable_cores(), torch.__version__)
    assert report["instruction_set"] in machine.ISAS
    assert not report["compiler"].startswith("none")
    assert report["gpu"].startswith("none") != torch.cuda.is_available()


def test_doctor_says_how_to_get_what_is_missing(capfd, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.setenv("CC", "no-such-compiler")
    assert main(["doctor"]) == 0
    out = capfd.readouterr().out
    assert "pip install torch" in out and "build-essential" in out
