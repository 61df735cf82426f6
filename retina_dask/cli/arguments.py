"""The command line, made from the verbs' signatures."""

import argparse
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, NoReturn, get_args, get_origin, get_type_hints

from retina_dask.basics.errors import UsageError
from retina_dask.verbs.catalogue import NAMES, verb_named
from retina_dask.verbs.declaring import Parameter, Verb, parameters_of, unconstrained

_EXIT = "Exit status: 0 all ok, 3 finished with failed images, 2 wrong call, 1 anything else."


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see `{self.prog} --help`")


def overview() -> argparse.ArgumentParser:
    """The parser for a command line that does not start with a verb."""
    top = _Parser(
        prog="retina-dask",
        description="Find the blood vessels in fundus photographs, from one to a million.",
        epilog=_EXIT,
    )
    top.add_argument("--version", action="store_true", help="print the version")
    verbs = top.add_subparsers(metavar="VERB")
    for name in NAMES:
        verbs.add_parser(name, help=verb_named(name).summary)
    return top


def parse(verb: Verb, words: Sequence[str]) -> tuple[dict[str, Any], bool]:
    """A verb's arguments: its flags, over its table in `--config`. And whether JSON is wanted."""
    parser = _parser(verb)
    parsed = vars(parser.parse_intermixed_args(words))
    # What is not given is left out, so that each default stands once, in the signature.
    flags = {key: value for key, value in parsed.items() if value is not None and value != []}
    as_json = flags.pop("json", False)
    arguments = _configured(verb, flags.pop("config")) if "config" in flags else {}
    for key in flags.keys() & verb.parameters.keys():
        arguments.pop(verb.parameters[key].option.instead_of, None)
    for name, parameter in verb.parameters.items():
        if fields := _fields(parameter):
            given = {key: flags.pop(f"{name}.{key}") for key in fields if f"{name}.{key}" in flags}
            if name in flags:
                given[fields[0]] = flags.pop(name)
            elif given and name not in arguments:
                parser.error(f"--{next(iter(given))} goes with --{name}; give --{name} as well")
            if given:
                flags[name] = arguments.get(name, {}) | given
    arguments |= flags
    for name, parameter in verb.parameters.items():
        if parameter.required and not arguments.get(name):
            shown = parameter.option.metavar if parameter.positional else _flags(parameter)[0]
            parser.error(f"{shown} is missing")
    return arguments, as_json


def _configured(verb: Verb, path: str) -> dict[str, Any]:
    from retina_dask.pipeline.reading import read_pipeline

    steps = read_pipeline(path)
    if verb.name not in steps:
        raise UsageError(f"{path} has no [{verb.name}] table; put this verb's settings under one")
    return steps[verb.name]


def _parser(verb: Verb) -> _Parser:
    needed = " ".join(map(_in_usage, filter(_is_main, verb.parameters.values())))
    parser = _Parser(
        prog=f"retina-dask {verb.name}",
        usage=" ".join(filter(None, ("%(prog)s", needed, "[options]"))),
        description=f"{verb.summary[0].upper()}{verb.summary[1:]}.",
        epilog=_EXIT,
    )
    for name, parameter in verb.parameters.items():
        if fields := _fields(parameter):
            # A class of settings: the flag gives its first field, and the others have their own.
            group = parser.add_argument_group(f"with --{name}")
            _add(parser, replace(parameter, form=get_type_hints(parameter.form)[fields[0]]), name)
            for key, field in parameters_of(parameter.form).items():
                _add(group, replace(field, positional=False), f"{name}.{key}")
        elif get_origin(parameter.form) is not Mapping:
            _add(parser, parameter, name)
    if verb.step:
        parser.add_argument(
            "--config",
            metavar="FILE",
            help="a pipeline file whose table for this verb gives defaults",
        )
    if verb.json:
        parser.add_argument("--json", action="store_true", help="print the result as JSON")
    return parser


def _add(parser: Any, parameter: Parameter, dest: str) -> None:
    option, how = parameter.option, dict[str, Any]()
    text = parameter.help.replace("%", "%%") + "; may be repeated" * option.repeated
    kind = unconstrained(get_args(parameter.form)[0] if parameter.is_list else parameter.form)
    if kind is bool:
        how = {"action": "store_const", "const": not parameter.default}
    elif get_origin(kind) is Literal:
        how = {"choices": get_args(kind), "metavar": option.metavar}
    else:
        how = {"type": kind, "metavar": option.metavar}
    if parameter.positional:
        parser.add_argument(dest, nargs="*" if parameter.is_list else "?", help=text, **how)
        return
    if parameter.is_list:
        how |= {"action": "append"} if option.repeated else {"action": "extend", "nargs": "+"}
    parser.add_argument(*_flags(parameter), dest=dest, help=text, **how)


def _fields(parameter: Parameter) -> tuple[str, ...]:
    return getattr(parameter.form, "__struct_fields__", ())


def _flags(parameter: Parameter) -> list[str]:
    made = "--" + "no-" * (parameter.default is True) + parameter.name.replace("_", "-")
    return parameter.option.flags.split() or [made]


def _is_main(parameter: Parameter) -> bool:
    return parameter.positional or parameter.required


def _in_usage(parameter: Parameter) -> str:
    value = f"{parameter.option.metavar}{'...' * parameter.is_list}"
    shown = value if parameter.positional else f"{_flags(parameter)[0]} {value}"
    return shown if parameter.required else f"[{shown}]"
