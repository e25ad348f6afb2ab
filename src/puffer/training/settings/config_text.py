"""Reads a config file, TOML or INI, as sections of keys, however it was saved or typed."""

import codecs
import configparser
import json
import os
import re
import tomllib
from pathlib import Path
from typing import Any

from puffer.training.settings.values import canonical

Sections = dict[str, dict[str, Any]]

_MOST_BYTES = 1 << 18
_MOST_REPAIRS = 300
_ENTRY = re.compile(r"\s*([^=#]+?)\s*=\s*([^#]*?)\s*(#.*)?")
_HEADER = re.compile(r"\s*\[\s*([^\]]+?)\s*\]\s*(#.*)?")
_QUOTED = re.compile(r"""(["'])(.*?)\1\s*([#;].*)?""")


class Fraction(str):
    """A TOML float as it was written, since `500.000` steps may not mean 500."""


def read(path: str | os.PathLike[str]) -> Sections:
    """Section names come in lower case. An error's message starts with the path."""
    text, suffix = _text(path), Path(path).suffix.lower()
    try:
        if suffix in (".ini", ".cfg", ".conf"):
            return _merged(_ini(text))
        try:
            sections = _toml(text)
        except ValueError:
            if suffix == ".toml":
                raise
            sections = _ini(text)
        return _merged(sections)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _text(path: str | os.PathLike[str]) -> str:
    try:
        with open(path, "rb") as file:
            data = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise ValueError(f"cannot read the config {path}: {error.strerror}") from None
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = data.decode("utf-16", errors="replace")
    else:
        try:
            text = data.decode("utf-8-sig")
        except UnicodeDecodeError:
            text = data.decode("cp1252", errors="replace")  # as Windows editors save it
    if len(data) > _MOST_BYTES or "\0" in text:
        raise ValueError(f"{path} is not a config, which is a short text in TOML or INI")
    return re.sub(r"\r\n?", "\n", text)


def _toml(text: str) -> dict[str, Any]:
    """TOML, and also values that TOML would want in quotes, such as 10M or True."""
    lines = text.split("\n")
    for _ in range(_MOST_REPAIRS):
        try:
            return tomllib.loads("\n".join([*lines, ""]), parse_float=Fraction)
        except RecursionError:
            raise ValueError("its values are nested too deeply") from None
        except tomllib.TOMLDecodeError as error:
            where = re.search(r"\(at line (\d+), column \d+\)", str(error))
            if where is None:
                raise ValueError(f"it is not valid TOML: {error}") from None
            index, reason = int(where[1]) - 1, str(error)[: where.start()].strip()
        entry = _ENTRY.fullmatch(lines[index])
        if entry and reason.startswith("Cannot overwrite"):
            headers = [found[1] for line in lines[:index] if (found := _HEADER.fullmatch(line))]
            key = ".".join([*headers[-1:], entry[1]])
            raise ValueError(f"line {index + 1}: {key} is given twice")
        if not entry or not entry[2] or entry[2][0] in "\"'[{":
            raise ValueError(f"line {index + 1}, {lines[index]!r}, is not valid TOML: {reason}")
        lines[index] = f"{entry[1]} = {json.dumps(entry[2], ensure_ascii=False)}"
    raise ValueError("it is not valid TOML")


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
    raise ValueError(problem)


def _ini_value(text: str) -> str:
    if quoted := _QUOTED.fullmatch(text.strip()):
        return quoted[2]
    return re.split(r"\s[#;]", text)[0].strip()


def _merged(written: dict[str, Any]) -> Sections:
    sections: Sections = {}
    for name, entries in written.items():
        if not isinstance(entries, dict):
            raise ValueError(f"{name} must come under a section, such as [train]")
        section = sections.setdefault(canonical(name), {})
        for key in entries.keys() & section.keys():
            raise ValueError(f"{canonical(name)}.{key} is given twice")
        section |= entries
    return sections
