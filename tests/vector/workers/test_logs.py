"""The log records of envs in workers."""

import logging
import threading

import pytest
from fragile_envs import Fragile

import puffer


class Chatty(Fragile):
    def step(self, action):
        log, parts = logging.getLogger("plant.pump"), ["valve"]
        log.debug("detail")
        log.info("has %s", parts, extra={"bar": 3, "lock": threading.Lock()})
        parts.clear()
        if action:
            try:
                raise KeyError("seal")
            except KeyError:
                log.exception("broke")
                raise
        return super().step(0)


def test_records_reach_the_scripts_handlers_once_at_its_levels(caplog):
    caplog.set_level(logging.INFO, "plant")
    with puffer.make(Chatty, num_workers=1) as envs:
        envs.reset()
        envs.step([0])
        [record] = caplog.records
        assert (record.name, record.funcName, record.bar) == ("plant.pump", "step", 3)
        assert record.getMessage() == "has ['valve']" and "lock" in record.lock

        with pytest.raises(puffer.EnvError):
            envs.step([1])
        assert caplog.messages[-1] == "broke" and "KeyError: 'seal'" in caplog.text

        caplog.clear()
        caplog.set_level(logging.DEBUG, "plant")
        envs.reset()
        envs.step([0])
        assert caplog.messages == ["detail", "has ['valve']"]


def test_a_module_that_sets_up_its_logger_neither_repeats_a_line_nor_undoes_a_level(
    tmp_path, monkeypatch
):
    file = tmp_path / "mill.log"
    (tmp_path / "mill.py").write_text(f"""
import logging
from fragile_envs import Fragile

log = logging.getLogger("mill")
log.addHandler(logging.FileHandler({str(file)!r}))
log.setLevel(logging.ERROR)
log.propagate = False

class Mill(Fragile):
    def step(self, action):
        log.info("grinding")
        return super().step(action)
""")
    monkeypatch.syspath_prepend(tmp_path)
    import mill

    mill.log.setLevel(logging.INFO)
    with puffer.make(mill.Mill, num_workers=1) as envs:
        envs.reset()
        envs.step([0])
    mill.log.handlers.pop().close()
    assert file.read_text() == "grinding\n"


@pytest.mark.parametrize("name", ["", "kiln"])
def test_an_env_that_adds_a_handler_where_there_is_none_keeps_its_own_file(
    name, tmp_path, caplog, monkeypatch
):
    file = tmp_path / "own.log"
    monkeypatch.setattr(logging.getLogger("kiln"), "handlers", [caplog.handler])
    monkeypatch.setattr(logging.getLogger("kiln"), "propagate", False)

    class Kiln(Fragile):
        def __init__(self):
            super().__init__()
            logging.getLogger("plant").warning("building")
            if not name:
                logging.basicConfig(filename=file, format="%(message)s")
            elif not logging.getLogger(name).handlers:
                logging.getLogger(name).addHandler(logging.FileHandler(file))

        def step(self, action):
            logging.getLogger(name).warning("firing")
            return super().step(action)

    with puffer.make(Kiln, num_workers=1) as envs:
        envs.reset()
        envs.step([0])
    assert file.read_text() == "firing\n" and caplog.messages == ["building"]
