"""The text of a config: its encoding, and the values that TOML would want in quotes."""

import datetime

import pytest
import tomli

from puffer.config.files import tuned
from puffer.config.parsing import Fraction, parse, read
from puffer.errors import InvalidValue


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("word", ["€5", "™±", "ßuvre²œ", "éλnaïve", "学🙂"])
def test_a_short_value_survives_each_encoding(tmp_path, word, encoding):
    (tmp_path / "a.toml").write_bytes(f'[env]\nname = "{word}"'.encode(encoding, "replace"))
    kept = word.encode(encoding, "replace").decode(encoding)
    assert read(tmp_path / "a.toml") == {"env": {"name": kept}}


@pytest.mark.parametrize(
    ("comment", "encoding"), [("Ѓ привет", "cp1251"), ("学習率、", "shift_jis")]
)
def test_a_comment_may_be_in_any_code_page(tmp_path, comment, encoding):
    (tmp_path / "a.toml").write_bytes(f"[env]\nsize = 3 # {comment}".encode(encoding))
    assert read(tmp_path / "a.toml") == {"env": {"size": 3}}


def test_the_file_beside_a_users_header_may_be_in_another_encoding(tmp_path):
    (tmp_path / "maze.h").touch()
    (tmp_path / "maze.toml").write_text("[train]\nhorizon = 7", "utf-16")
    assert tuned(str(tmp_path / "maze.h")).train.horizon == 7


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("10M  # it's [many", "10M"),
        ("it's", "it's"),
        ("a[0", "a[0"),
        (r"C:\envs", r"C:\envs"),
        ("\xa05", "5"),
        ("12:30", "12:30"),
        ("2024-02-30", "2024-02-30"),
        ("2024-02-29", datetime.date(2024, 2, 29)),
        ("0x10", 16),
    ],
)
def test_a_bare_value_is_text_unless_toml_has_a_meaning_for_it(written, value):
    sections = parse(f"[env]\nfirst = {written}\nsecond = True", "a.toml")
    assert sections == {"env": {"first": value, "second": "True"}}


@pytest.mark.parametrize(
    "written",
    [
        '"""\nsize = 10M\nsize = "\n[x]\n"""',
        "'''\nsize = True # '\n''''",
        '[\n  "size = 1]", # it\'s ]\n  [1.5],\n  {size = 1},\n  {size = 2},\n]',
        r'"\\envs \" # ["',
        '1\n"a = #" = [\n1]',
        "1\n[[env.each]]\nsize = 1\n[[env.each]]",
    ],
)
def test_what_strings_and_arrays_hold_is_left_alone(written):
    text = f"[env]\nfirst = {written}\nsize = "
    assert parse(text + "10M", "a.toml") == tomli.loads(text + '"10M"', parse_float=Fraction)


def test_a_windows_path_in_quotes_is_never_read_as_escapes():
    text = '[env]\nfolder = "C:\\envs"'
    assert parse(text, "a.txt") == {"env": {"folder": r"C:\envs"}}
    with pytest.raises(InvalidValue, match=r"line 2, .*Unescaped"):
        parse(text, "a.toml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[env]\na = """\n\n"""\nb = 1M\nb = 2M', r"line 6: env\.b is given twice"),
        ("[env]\na = 1M\nb = [1M]", r"line 3, 'b = \[1M\]', is not valid TOML"),
        ('[env]\na = """never closed', "it is not valid TOML"),
        ("[env]\na = " + "[" * 5000, "nested too deeply"),
        (f"[env]\na = [{'9' * 5000}]", "it is not valid TOML"),
    ],
    ids=range(5),
)
def test_a_mistake_is_refused_with_its_line_where_it_has_one(text, message):
    with pytest.raises(InvalidValue, match=f"a.toml: .*{message}"):
        parse(text, "a.toml")
