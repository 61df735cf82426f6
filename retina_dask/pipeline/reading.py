"""Pipeline files: TOML with a table for each verb, whose keys are that verb's arguments."""

import difflib
import os
import re
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import msgspec

from retina_dask.basics.errors import UsageError
from retina_dask.basics.files import Location
from retina_dask.basics.options import Option
from retina_dask.basics.text import decode, plain
from retina_dask.basics.urls import absolute, is_url, local_path
from retina_dask.inputs.experiment_config import Experiment
from retina_dask.verbs.catalogue import NAMES, verb_named
from retina_dask.verbs.declaring import Parameter, members, parameters_of

EXPERIMENT = "experiment"
_VARIABLE = re.compile(r"\$\{(\w+)\}|\$([A-Z_][A-Z0-9_]*)")


def read_pipeline(path: Location) -> dict[str, dict[str, Any]]:
    """Each step's arguments, in running order. Paths in the file are relative to the file."""
    order = [*(name for name in NAMES if verb_named(name).step), EXPERIMENT]
    folder = Path(path).absolute().parent
    try:
        tables = _known(tomllib.loads(_tidied(decode(Path(path).read_bytes()))), order, "the file")
        return {name: _step(name, tables[name], folder) for name in order if name in tables}
    except OSError as error:
        raise UsageError(f"cannot read {path} ({error.strerror}); check the path") from error
    except (tomllib.TOMLDecodeError, UsageError) as error:
        raise UsageError(f"{path}: {error}; correct the file") from error


def _tidied(text: str) -> str:
    """TOML allows neither a lone carriage return, nor the no-break spaces of a web page."""
    text = re.sub(r"\r\n?", "\n", text)
    return re.sub(r"""("[^"\n]*"|'[^'\n]*')|\xa0""", lambda found: found[1] or " ", text)


def _step(name: str, table: Any, folder: Path) -> dict[str, Any]:
    if name == EXPERIMENT:
        return {name: _checked(_settings(table, Experiment, name, folder), Experiment, name)}
    parameters = verb_named(name).parameters
    return {
        key: _argument(value, parameters[key], f"{name}.{key}", folder)
        for key, value in _known(table, parameters, f"`{name}`").items()
    }


def _known(table: Any, names: Collection[str], where: str) -> dict[str, Any]:
    """A table under the plain spelling of its keys, so that `Retry-Failed` is understood."""
    if not isinstance(table, dict):
        raise UsageError(f"{where} is not one table, as [name] would start")
    found = {plain(key): value for key, value in table.items()}
    if len(found) < len(table):
        raise UsageError(f"{where} has one key in two spellings")
    for key in found:
        if key not in names:
            near = difflib.get_close_matches(key, names, 1) or names
            raise UsageError(f"{where} has the unknown key `{key}` (try {', '.join(near)})")
    return found


def _argument(value: Any, parameter: Parameter, key: str, folder: Path) -> Any:
    if fields := getattr(parameter.form, "__struct_fields__", None):
        table = {fields[0]: value} if isinstance(value, str) else value
        table = _settings(table, parameter.form, key, folder)
        checked = _checked(table, parameter.form, key)
        return {name: getattr(checked, name) for name in table}  # So that flags can add to it.
    if parameter.is_list and not isinstance(value, list):
        value = [value]
    if parameter.form == list[str]:  # People are often numbered.
        value = [str(one) if type(one) is int else one for one in value]
    return _located(_checked(value, parameter.form, key), parameter.option, key, folder)


def _settings(table: Any, form: Any, key: str, folder: Path) -> dict[str, Any]:
    """The table for a class of settings, or for one of several, with its paths made absolute."""
    names = {field for kind in members(form) for field in ("kind", *kind.__struct_fields__)}
    table = _known(table, sorted(names), f"`{key}`")
    if isinstance(table.get("kind"), str):
        table["kind"] = table["kind"].strip().lower()
    options: Mapping[str, Option] = {
        name: one.option for kind in members(form) for name, one in parameters_of(kind).items()
    }
    return {
        name: _located(value, options[name], f"{key}.{name}", folder) if name in options else value
        for name, value in table.items()
    }


def _checked(value: Any, form: Any, key: str) -> Any:
    try:
        return msgspec.convert(value, form, strict=False)
    except msgspec.ValidationError as error:
        fault, _, within = str(error).partition(" - at `$")
        raise UsageError(f"`{key}{within.rstrip('`')}` is wrong: {fault}") from error


def _located(value: Any, option: Option, key: str, folder: Path) -> Any:
    if isinstance(value, list):
        return [_located(one, option, key, folder) for one in value]
    if not option.path or not isinstance(value, str):
        return value
    if not value.strip() or re.search(r"[\0-\x1f]", value):  # The \t of "D:\tests" is a tab.
        raise UsageError(f"`{key}` is {value!r}, which is no path (write a backslash as /)")
    text = _VARIABLE.sub(lambda found: _variable(found[1] or found[2], key), value)
    if is_url(text) or (option.may_be_name and text.isalpha() and not (folder / text).is_file()):
        return text
    if not os.path.lexists(local_path(str(folder / text))):
        text = text.replace("\\", "/")
    return absolute(folder / os.path.expanduser(text))


def _variable(name: str, key: str) -> str:
    if not os.environ.get(name):
        raise UsageError(f"`{key}` uses ${name}, which is not set in the environment")
    # A folder in the environment is relative to where the command runs, not to the file.
    return absolute(os.environ[name]) if os.path.isdir(os.environ[name]) else os.environ[name]
