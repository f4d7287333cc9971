"""Columns, read off the dataclass that declares them.

A field annotated with `Help` is one that users fill in. Validation, the options of `pkreg add`,
the template, the SQL schema and the reference pages all come from these declarations.
"""

import builtins
from dataclasses import MISSING, dataclass, fields
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin


@dataclass(frozen=True)
class Help:
    text: str
    positive: bool = False


@dataclass(frozen=True)
class Column:
    name: str
    type: builtins.type
    """Of one value: str, float, int, bool, dict or a dataclass."""
    many: bool
    """A tuple of values; in a cell they are separated by `|`."""
    nullable: bool
    required: bool
    default: Any
    choices: tuple[str, ...]
    positive: bool
    help: str | None


@cache
def columns_of(declaration: type) -> tuple[Column, ...]:
    columns = []
    for field in fields(declaration):
        annotation, guide = (
            get_args(field.type) if _is(field.type, Annotated) else (field.type, None)
        )
        annotation, nullable = _without_none(annotation)
        many = _is(annotation, tuple)
        if many:
            annotation, _ = _without_none(get_args(annotation)[0])
        choices = get_args(annotation) if _is(annotation, Literal) else ()
        columns.append(
            Column(
                name=field.name,
                type=str if choices else get_origin(annotation) or annotation,
                many=many,
                nullable=nullable,
                required=field.default is MISSING and field.default_factory is MISSING,
                default=None if field.default is MISSING else field.default,
                choices=choices,
                positive=bool(guide and guide.positive),
                help=guide and guide.text,
            )
        )
    return tuple(columns)


def inputs_of(declaration: type) -> tuple[Column, ...]:
    """The columns that users fill in."""
    return tuple(column for column in columns_of(declaration) if column.help)


def _is(annotation: Any, *origins: Any) -> bool:
    return get_origin(annotation) in origins


def _without_none(annotation: Any) -> tuple[Any, bool]:
    if not _is(annotation, Union, UnionType):
        return annotation, False
    (kept,) = (member for member in get_args(annotation) if member is not NoneType)
    return kept, True


def flag_of(column: str) -> str:
    """The option by which the command line takes a column."""
    return f"--{column.replace('_', '-')}"
