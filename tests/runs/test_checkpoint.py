"""A checkpoint is data: a bad one is refused quickly and clearly, and none runs code."""

import json
import struct
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from small_runs import opened, train

import puffer
from puffer.cli import main
from puffer.runs import checkpoint


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    return train("cartpole", tmp_path_factory.mktemp("run")).checkpoint


def edited(good, folder, changes):
    """A copy with a right checksum, and new values at some dotted places in its description."""
    description, tensors = opened(good)
    for place, value in changes.items():
        *parents, last = [int(part) if part.isdigit() else part for part in place.split(".")]
        entry = description
        for parent in parents:
            entry = entry[parent]
        entry[last] = value
    text, path = json.dumps(description), folder / "edited.safetensors"
    metadata = {"puffer": text, "checksum": checkpoint._checksum(text, tensors)}
    safetensors.numpy.save_file(tensors, path, metadata)
    return path


def header_only(header):
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"", "cut short"),
        (lambda data: data[:100], "cut short"),
        (lambda data: data[:-1], "cut short"),
        (lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:], "checksum"),
        (lambda data: b"\x80\x04cos\nsystem\n." * 9, "not a safetensors file"),
        (lambda data: struct.pack("<Q", 2**62) + data[8:], "not a safetensors file"),
        (lambda data: safetensors.numpy.save({"x": np.zeros(1)}), "not one that Puffer wrote"),
        (lambda data: header_only({"__metadata__": {"puffer": "[" * 10**5}}), "incomplete"),
        (
            lambda data: header_only(
                {"x": {"dtype": "F32", "shape": [2**40], "data_offsets": [0, 2**42]}}
            ),
            "cut short",
        ),
    ],
)
def test_a_cut_damaged_or_foreign_file_is_refused(good, tmp_path, damage, message):
    (tmp_path / "bad").write_bytes(damage(good.read_bytes()))
    with pytest.raises(ValueError, match=f"cannot load the checkpoint .*bad: .*{message}"):
        puffer.load(tmp_path / "bad")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 4}, "format version 4.*upgrade"),
        ({"config.policy.hidden_size": 10**12}, "hidden_size"),
        ({"config.policy.hidden_size": 65_536}, "has shape"),
        ({"config.policy.hidden_size": 65_536, "config.policy.core": "lstm"}, "has shape|network"),
        ({"config.policy.frame_stack": 200}, "has shape"),
        ({"spaces.observation_shape": [10**15]}, "impossible"),
        ({"spaces.observation_shape": [10**9, 10**9]}, "do not fit"),
        ({"spaces.fields.0.offset": 4000}, "do not fit"),
        ({"spaces.fields.0.offset": "0]; abort(); x[0"}, "impossible"),
        ({"spaces.fields.0.dtype": "object"}, "impossible"),
        ({"spaces.fields": []}, "impossible"),
        ({"spaces.choices": [10**12]}, "has shape"),
        ({"progress.steps": "many"}, "steps must be a number"),
        ({"progress": {}}, "incomplete"),
        ({"env": 3}, "incomplete"),
    ],
)
def test_a_newer_or_absurd_description_is_refused(good, tmp_path, changes, message):
    with pytest.raises(ValueError, match=f"cannot load the checkpoint .*({message})"):
        puffer.load(edited(good, tmp_path, changes))


FORMAT_1 = Path(__file__).with_name("format_1") / "native_mlp" / "checkpoint.safetensors"


@pytest.mark.parametrize(
    ("old", "new"),
    [(b'"normalizer.', b'"normalizes.'), (b'"state.', b'"stale.'), (b'"envs.snap', b'"envs.snip')],
)
def test_a_changed_name_of_a_tensor_is_refused_in_either_format(good, tmp_path, old, new):
    for path in (good, FORMAT_1):
        (tmp_path / "bad").write_bytes(path.read_bytes().replace(old, new))
        with pytest.raises(ValueError, match="damaged"):
            puffer.load(tmp_path / "bad")


@pytest.mark.parametrize(("old", "new"), [(b'"F64"', b'"I64"'), (b".moment1.", b".moment3.")])
def test_the_checksum_covers_the_tensors_names_and_types(good, tmp_path, old, new):
    assert old in good.read_bytes()
    (tmp_path / "bad").write_bytes(good.read_bytes().replace(old, new))
    with pytest.raises(ValueError, match="checksum"):
        puffer.load(tmp_path / "bad")


def test_the_refusal_of_a_runs_checkpoint_names_an_earlier_one(tmp_path):
    run = train("cartpole", tmp_path, checkpoint_interval=2)
    run.checkpoint.write_bytes(b"cut")
    with pytest.raises(ValueError, match=r"earlier/step-0*128\.safetensors"):
        puffer.load(tmp_path)


@pytest.mark.parametrize(
    "changes",
    [
        {"env": "planted:make"},
        {"env": "planted.h"},
        {"env": "CartPole-v1", "config.env": {"file": ["planted.py"]}},
        {"env": "CartPole-v1", "env_literals": {"file": "('planted.py',)"}},
    ],
)
def test_nothing_that_a_checkpoint_names_is_run(good, tmp_path, monkeypatch, capsys, changes):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "planted.py").write_text("")
    (tmp_path / "planted.h").write_text("#error compiled")
    path = str(edited(good, tmp_path, changes))
    for words in (["eval", path], ["train", "--resume", path], ["train", "-h", "--resume", path]):
        assert main(words) == 2
        assert "cannot make us run code" in capsys.readouterr().err
    with pytest.raises(ValueError, match="cannot make us run code"):
        puffer.train(resume=path)
    assert main(["export", path, "--format", "c"]) == 0
    assert "planted" not in sys.modules
