"""Reads a config file, TOML or INI, as sections of keys, however it was saved or typed."""

import configparser
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tomli

from puffer.config.values import canonical
from puffer.errors import InvalidValue

Sections = dict[str, dict[str, Any]]

# A run writes each long parameter of its env as a string on one line, and those may fill a file.
# core/recipe.py records no more than fits.
_MOST_BYTES = 64 << 20
_MOST_CHARACTERS = 1 << 18  # of all but those strings, since the rest is much slower to read
_PARAMETER = re.compile(r"""(?m)= "(?:[^"\\\n]++|\\.)*+"$""")
_INI_SUFFIXES = (".ini", ".cfg", ".conf")
_QUOTED = re.compile(r"""(["'])(.*?)\1\s*([#;].*)?""")

# TOML's strings, of several lines and of one. One that is not closed is for the parser to report.
_LONG_STRING = r"""(?s:"{3}(?:\\.|[^\\])*?(?:"{3,5}|\Z)|'{3}.*?(?:'{3,5}|\Z))"""
_STRING = r"""(?:"(?:\\.|[^"\\\n]++)*+"?|'[^'\n]*+'?)"""
_TOKEN = re.compile(rf"{_LONG_STRING}|{_STRING}|#.*|[][{{}}\n]")
_HEADER = re.compile(r"\s*\[++([^]]*)\]")
# `bare` is the value, unless that is a string, an array or a table.
_ENTRY = re.compile(
    rf"""(?P<key>(?:{_STRING}|[^\n=#"'[])++)=[^\S\n]*+(?P<bare>[^\n#"'[{{][^\n#]*)?"""
)
# Newer parsers follow TOML 1.1, where 12:30 is a time, and C:\envs holds an escape character.
_SHORT_TIME = re.compile(r"[^:]*:\d\d(?!:)")
_NEW_ESCAPE = re.compile(r'(?s)"(?:[^\\]++|\\[^ex])*+\\[ex]')


class Fraction(str):
    """A TOML float as it was written, since `500.000` steps may not mean 500."""


def read(path: str | os.PathLike[str]) -> Sections:
    """Section names come in lower case. An error's message starts with the path."""
    return parse(read_text(path), path)


def is_yaml(path: str | os.PathLike[str]) -> bool:
    return Path(path).suffix.lower() in (".yml", ".yaml")


def parse(text: str, path: str | os.PathLike[str]) -> Sections:
    """As `read`, given the file's text."""
    text, suffix = re.sub(r"\r\n?", "\n", text), Path(path).suffix.lower()
    try:
        if suffix in _INI_SUFFIXES:
            return _merged(_ini(text))
        try:
            sections = _toml(text)
        except InvalidValue:
            if suffix == ".toml":
                raise
            sections = _ini(text)
        return _merged(sections)
    except InvalidValue as error:
        raise InvalidValue(f"{path}: {error}") from None


def read_text(path: str | os.PathLike[str]) -> str:
    import charset_normalizer  # slow, and a run on tuned settings has no need of it

    try:
        with open(path, "rb") as file:
            data = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise InvalidValue(f"cannot read the config {path}: {error.strerror}") from None
    if len(data) > _MOST_BYTES:
        raise InvalidValue(f"{path} is not a config, which has at most {_MOST_BYTES >> 20} MiB")
    # A config is too short to judge by its look: in UTF-8, "# €5" scores better as cp1252. With
    # a sample of one byte, the first encoding that decodes the whole file wins.
    text = charset_normalizer.from_bytes(
        data,
        steps=1,
        chunk_size=1,
        threshold=100,
        cp_isolation=["utf_8", "utf_16", "cp1252", "latin_1"],
        preemptive_behaviour=False,
    ).best()
    if text is None or "\0" in str(text):
        raise InvalidValue(f"{path} is not a config, which is a text in TOML, INI or YAML")
    lines = str(text).replace("\r\n", "\n")
    is_toml = not is_yaml(path) and Path(path).suffix.lower() not in _INI_SUFFIXES
    if len(lines) - (_parameters_length(lines) if is_toml else 0) > _MOST_CHARACTERS:
        raise InvalidValue(
            f"{path} is not a config, which has at most {_MOST_CHARACTERS} characters, "
            "apart from the quoted values under [env] in TOML"
        )
    return str(text)


def _parameters_length(text: str) -> int:
    section = f"\n{text}".partition("\n[env]")[2].partition("\n[")[0]
    return len(section) - len(_PARAMETER.sub('= ""', section, count=_MOST_CHARACTERS))


def _toml(text: str) -> dict[str, Any]:
    """TOML, and also values that TOML would want in quotes, such as 10M or True."""
    strict = "".join(_strict(text + "\n"))
    try:
        return tomli.loads(strict, parse_float=Fraction)
    except RecursionError:
        raise InvalidValue("its values are nested too deeply") from None
    except tomli.TOMLDecodeError as error:
        if error.pos >= len(strict):
            raise InvalidValue(f"it is not valid TOML: {error}") from None
        raise _invalid_line(text, error.lineno, error.msg) from None
    except ValueError as error:  # an integer with more digits than Python converts
        raise InvalidValue(f"it is not valid TOML: {error}") from None


def _strict(text: str) -> Iterator[str]:
    """The statements of `text`, with quotes where TOML wants them. Lines keep their numbers."""
    start, number, prefix = 0, 1, ""
    keys: set[str] = set()
    while start < len(text):
        entry = _ENTRY.match(text, start)
        end = text.index("\n", start) + 1 if entry and entry["bare"] else _end(text, start)
        statement = text[start:end]
        if entry:
            key = entry["key"].strip()
            if key in keys:
                raise InvalidValue(f"line {number}: {prefix}{key} is given twice")
            keys.add(key)
            if entry["bare"] and (_SHORT_TIME.match(entry["bare"]) or not _is_toml(statement)):
                statement = f"{key} = {json.dumps(entry['bare'].strip(), ensure_ascii=False)}\n"
        elif header := _HEADER.match(statement):
            prefix, keys = f"{header[1].strip()}.", set()
        yield statement
        start, number = end, number + statement.count("\n")


def _end(text: str, start: int) -> int:
    """Where a statement ends: after the first line break outside all strings and brackets."""
    depth = 0
    for token in _TOKEN.finditer(text, start):
        if _NEW_ESCAPE.match(token[0]):
            number = text.count("\n", 0, token.start()) + 1
            raise _invalid_line(text, number, "Unescaped '\\' in a string")
        depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
        if token[0] == "\n" and depth <= 0:
            return token.end()
    return len(text)


def _is_toml(statement: str) -> bool:
    try:
        str(tomli.loads(statement))  # a number may have too many digits for a message
    except (ValueError, RecursionError):
        return False
    return True


def _invalid_line(text: str, number: int, reason: str) -> InvalidValue:
    line = text.split("\n")[number - 1]
    return InvalidValue(f"line {number}, {line[:200]!r}, is not valid TOML: {reason}")


def _ini(text: str) -> dict[str, Any]:
    parser = configparser.RawConfigParser(default_section="\n")  # no [DEFAULT], no %(name)s
    parser.optionxform = str  # type: ignore[assignment, method-assign]
    lines = [line.strip() for line in text.split("\n")]  # an indented key is not a continuation
    try:
        parser.read_file(lines)
    except configparser.DuplicateOptionError as error:
        problem = f"line {error.lineno}: {error.section}.{error.option} is given twice"
    except configparser.DuplicateSectionError as error:
        problem = f"line {error.lineno}: [{error.section}] is given twice"
    except configparser.MissingSectionHeaderError as error:
        problem = f"line {error.lineno}, {error.line!r}, must come under a section, such as [train]"
    except configparser.ParsingError as error:
        number = error.errors[0][0]
        problem = f"line {number}, {lines[number - 1]!r}, is neither [section] nor key = value"
    else:
        return {
            name: {key: _ini_value(value) for key, value in parser[name].items()}
            for name in parser.sections()
        }
    raise InvalidValue(problem)


def _ini_value(text: str) -> str:
    if quoted := _QUOTED.fullmatch(text.strip()):
        return quoted[2]
    return re.split(r"\s[#;]", text)[0].strip()


def _merged(written: dict[str, Any]) -> Sections:
    sections: Sections = {}
    for name, entries in written.items():
        if not isinstance(entries, dict):
            raise InvalidValue(f"{name} must come under a section, such as [train]")
        section = sections.setdefault(canonical(name), {})
        for key in entries.keys() & section.keys():
            raise InvalidValue(f"{canonical(name)}.{key} is given twice")
        section |= entries
    return sections
