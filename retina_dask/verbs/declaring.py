"""A verb's signature is the one declaration of its options. This reads it."""

import inspect
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

from retina_dask.basics.options import Option

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class Parameter:
    """An option with its name and its default. `form` is its type in a file or a command."""

    name: str
    option: Option
    form: Any
    default: Any
    positional: bool

    @property
    def required(self) -> bool:
        return self.option.required or self.default is inspect.Parameter.empty

    @property
    def is_list(self) -> bool:
        return get_origin(self.form) is list

    @property
    def help(self) -> str:
        """The option's help and its default. That of a switch says what its flag does."""
        several = self.default if isinstance(self.default, tuple) else [self.default]
        shown = " ".join(str(one) for one in several if type(one) in (int, float, str))
        return f"{self.option.help} ({shown})" if shown else self.option.help


@dataclass(frozen=True)
class Verb:
    """A public function, and how it behaves as a command and as a step of a pipeline."""

    function: Callable[..., Any]
    parameters: Mapping[str, Parameter]
    summary: str
    json: bool
    step: bool
    hands_on: str
    resumes: bool
    prints: str

    @property
    def name(self) -> str:
        return self.function.__name__


def verb(
    summary: str,
    *,
    json: bool = False,
    step: bool = True,
    hands_on: str = "",
    resumes: bool = False,
    prints: str = "{}",
) -> Callable[[F], F]:
    """Declare a verb. Its parameters that are `Annotated` with an `Option` become flags and keys.

    The command `prints` the result, or with `json` offers to print its `to_dict()`, and ends with
    the result's `exit_status` if it has one. A `step` may stand in a pipeline file, where it
    `hands_on` its output as that argument of later steps. A verb that `resumes` decodes
    photographs, and goes on where it was stopped.
    """

    def declare(function: Any) -> Any:
        signature, parameters = inspect.signature(function), parameters_of(function)
        function.verb = Verb(function, parameters, summary, json, step, hands_on, resumes, prints)
        # `help` shows each option's meaning below, in place of a page of annotations.
        bare = [one.replace(annotation=one.empty) for one in signature.parameters.values()]
        function.__signature__ = signature.replace(parameters=bare)
        lines = (_documented(one) for one in parameters.values())
        function.__doc__ = "\n".join([inspect.getdoc(function) or "", "", *lines])
        return function

    return declare


def parameters_of(declared: Callable[..., Any]) -> dict[str, Parameter]:
    """The options among the parameters of a function, or the fields of a class of settings."""
    found = {}
    for name, one in inspect.signature(declared).parameters.items():
        notes = getattr(one.annotation, "__metadata__", ())
        for option in (note for note in notes if isinstance(note, Option)):
            form = option.form or (str if option.path else _form(get_args(one.annotation)[0]))
            positional = one.kind is not one.KEYWORD_ONLY and not option.flags
            found[name] = Parameter(name, option, form, one.default, positional)
    return found


def members(kind: Any) -> list[Any]:
    """The types of a union but for None, or else the one type."""
    is_union = get_origin(kind) in (Union, UnionType)
    return [one for one in get_args(kind) if one is not NoneType] if is_union else [kind]


def unconstrained(kind: Any) -> Any:
    """A type without what `Annotated` adds to it."""
    return get_args(kind)[0] if get_origin(kind) is Annotated else kind


def _form(kind: Any) -> Any:
    """Any kind of sequence becomes a list, which also stands for one of its items."""
    for one in members(kind):
        if get_origin(one) in (Iterable, Sequence, list, tuple):
            return list[_form(get_args(one)[0])]  # type: ignore[misc]
    return members(kind)[0]


def _documented(parameter: Parameter) -> str:
    name = f"{parameter.name}=False" if parameter.default is True else parameter.name
    return textwrap.fill(f"{name}: {parameter.help}", 96, subsequent_indent="    ")
