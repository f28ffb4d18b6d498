"""Fits loosely written values to the settings' types, or says which key is wrong and why."""

import operator
import re
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import inspect as types

from monitor.config import values
from monitor.config.document import Keys, Quoted
from monitor.errors import suggestion

TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,18})(\.\d+)?")
_CREDENTIAL = re.compile(r"password|secret|username")


class Misfit(Exception):
    """A fault in a setting, and the keys that lead to it."""

    def __init__(self, keys: Keys, fault: str) -> None:
        super().__init__(f"{'.'.join(keys)}: {fault}" if keys else fault)
        self.keys, self.fault = keys, fault

    @classmethod
    def of(cls, error: msgspec.ValidationError, keys: Keys) -> "Misfit":
        fault, _, path = str(error).partition(" - at `$")
        return cls((*keys, *re.findall(r"\.(\w+)", path)), fault)


def fit(value: Any, kind: types.Type, keys: Keys, *, whole: bool = True) -> Any:
    """The value as plain data that msgspec will accept for `kind`.

    A key without a value counts as not written. `whole=False` fits a part of a section, which is
    yet to be merged with the rest.
    """
    match kind:
        case types.UnionType():
            return fit(value, _member(value, kind, keys), keys, whole=whole)
        case types.StructType():
            return _struct(section(value, keys), kind, keys, whole)
        case types.DictType():
            return {
                fit(name, kind.key_type, keys): fit(
                    item, kind.value_type, (*keys, name), whole=whole
                )
                for name, item in section(value, keys).items()
            }
        case types.VarTupleType() | types.ListType():
            if isinstance(value, str):
                value = [word.strip() for word in value.split(",") if word.strip()]
            if not isinstance(value, list | tuple):
                raise Misfit(keys, "must be a list, like [a, b]")
            return [fit(item, kind.item_type, keys) for item in value]
        case types.AnyType():
            return _guessed(value, keys)
    if value is None or isinstance(value, Mapping | list | tuple):
        raise Misfit(keys, "must be a single value; put text that holds brackets in quotes")
    return _single(str(value), kind, keys)


def _member(value: Any, union: types.UnionType, keys: Keys) -> types.Type:
    """The member of a union that the value is meant as."""
    members = [member for member in union.types if not isinstance(member, types.NoneType)]
    tagged = {m.tag: m for m in members if isinstance(m, types.StructType) and m.tag}
    if tagged:
        key = str(next(iter(tagged.values())).tag_field)
        tag = str(section(value, keys).get(key) or "")
        if tag not in tagged:
            fault = f"{tag!r} is unknown" if tag else "is missing"
            raise Misfit((*keys, key), f"{fault}; {suggestion(tag, map(str, tagged))}")
        return tagged[tag]

    def suits(member: types.Type) -> bool:
        section = isinstance(member, types.StructType | types.DictType)
        many = isinstance(member, types.VarTupleType | types.ListType)
        return (section, many) == (isinstance(value, Mapping), isinstance(value, list | tuple))

    return next(filter(suits, members), members[0])


def section(value: Any, keys: Keys) -> Mapping[str, Any]:
    """The value, which must be a mapping or nothing."""
    if value is not None and not isinstance(value, Mapping):
        raise Misfit(keys, "must be a section: indented lines of `key: value`")
    return value or {}


def _struct(value: Mapping[str, Any], kind: types.StructType, keys: Keys, whole: bool) -> Any:
    fields = {field.encode_name: field for field in kind.fields}
    fitted = {kind.tag_field: kind.tag} if kind.tag_field else {}
    for key, item in value.items():
        if key in fields and item is not None:
            fitted[key] = fit(item, fields[key].type, (*keys, key), whole=whole)
        elif key not in fields and key != kind.tag_field:
            if item is None:  # not repeated: `{password:abc}` and `{password: a,bc}` end up here
                raise Misfit(keys, f"has an unknown key without a value; {suggestion(key, fields)}")
            raise Misfit((*keys, key), f"unknown key; {suggestion(key, fields)}")
    if whole:
        for key, field in fields.items():
            if field.required and key not in fitted:
                raise Misfit(keys, f"needs `{key}`")
        try:
            msgspec.convert(fitted, kind.cls, dec_hook=values.parse)
        except msgspec.ValidationError as error:
            raise Misfit.of(error, keys) from None
    return fitted


def _single(text: str, kind: types.Type, keys: Keys) -> Any:
    match kind:
        case types.BoolType():
            if text.lower() not in TRUTHS:
                raise Misfit(keys, "must be true or false")
            return TRUTHS[text.lower()]
        case types.IntType() | types.FloatType():
            return _number(text, kind, keys)
        case types.LiteralType():
            choices = {str(choice): choice for choice in kind.values}
            if text not in choices:
                raise Misfit(keys, f"{text!r} is unknown; {suggestion(text, choices)}")
            return choices[text]
        case types.CustomType():
            try:
                values.parse(kind.cls, text)
            except ValueError as error:
                raise Misfit(keys, str(error)) from None
    return text


def _number(text: str, kind: types.IntType | types.FloatType, keys: Keys) -> float:
    whole = isinstance(kind, types.IntType)
    try:
        number = int(text) if whole else float(text)
    except ValueError:
        wanted = "a whole number, like 500" if whole else "a number, like 0.25"
        raise Misfit(keys, f"must be {wanted}") from None
    if number != number:
        raise Misfit(keys, "must be a number, not NaN")
    limits = (
        ("at least", kind.ge, operator.ge),
        ("above", kind.gt, operator.gt),
        ("at most", kind.le, operator.le),
        ("below", kind.lt, operator.lt),
    )
    for words, limit, holds in limits:
        if limit is not None and not holds(number, limit):
            raise Misfit(keys, f"must be {words} {limit:g}")
    return number


def _guessed(value: Any, keys: Keys) -> Any:
    """A value for a setting that has no type here, such as an option of the Kafka client."""
    if isinstance(value, Mapping):
        return {key: _guessed(item, (*keys, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [_guessed(item, keys) for item in value]
    if not isinstance(value, str):
        return value
    if isinstance(value, Quoted) or _CREDENTIAL.search(keys[-1]):
        return str(value)
    if _NUMBER.fullmatch(value):
        return float(value) if "." in value else int(value)
    return {"true": True, "false": False}.get(value.lower(), value)
