"""From a YAML file, flags or keyword arguments to checked settings."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec.inspect import type_info

from monitor.config import values
from monitor.config.document import Document, Keys
from monitor.config.fitting import Misfit, fit, section
from monitor.config.root import Config, conflicts, stream_conflicts
from monitor.config.stream import StreamSettings, merged, presets, resolve
from monitor.errors import UserError, suggestion

Domains = Mapping[str, Mapping[str, Any]]

_STREAM = type_info(StreamSettings)
_STREAM_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")  # fit for a label, a key and a path


def load(path: Path | str) -> Config:
    """The service's config. Raises `UserError`, naming the line, the key and the likely fix."""
    document = Document(Path(path))
    try:
        written = section(document.value, ())
        rest, domains = _without_streams(written), _domains(written.get("domains"))
        streams = section(written.get("streams"), ("streams",))
        if not streams:
            raise Misfit(("streams",), "name at least one stream, with its `topic` and `domain`")
        for name in streams:
            if not _STREAM_NAME.fullmatch(name):
                raise Misfit(("streams", name), "name it with letters, digits, `.`, `_` and `-`")
        settings = {
            name: _stream(each, domains, ("streams", name)) for name, each in streams.items()
        }
        config = msgspec.structs.replace(rest, streams=settings)
        for keys, fault in conflicts(config):
            raise Misfit(keys, fault)
    except Misfit as misfit:
        raise document.error(misfit.keys, misfit.fault) from None
    return config


def load_connections(path: Path | str) -> Config:
    """A config less its streams, which it need not have yet."""
    document = Document(Path(path))
    try:
        return _without_streams(section(document.value, ()))
    except Misfit as misfit:
        raise document.error(misfit.keys, misfit.fault) from None


def stream_settings(written: Mapping[str, Any]) -> StreamSettings:
    """One stream's settings, from flags or keyword arguments. None counts as not given."""
    try:
        return _stream(written, presets(), ())
    except Misfit as misfit:
        raise UserError(str(misfit)) from None


def load_stream(
    path: Path | str, name: str | None = None, overrides: Mapping[str, Any] | None = None
) -> tuple[str, StreamSettings]:
    """One stream of a config and its name. The other sections and their secrets are not needed."""
    document = Document(Path(path), need_variables=False)
    try:
        changes = fit(overrides, _STREAM, (), whole=False)
    except Misfit as misfit:
        raise UserError(str(misfit)) from None
    try:
        written = section(document.value, ())
        streams = section(written.get("streams"), ("streams",))
        if not streams:
            raise Misfit(("streams",), "name at least one stream, with its `domain`")
        if name is None and len(streams) > 1:
            raise Misfit((), f"say which stream with --stream; {suggestion('', streams)}")
        name = name or next(iter(streams))
        if name not in streams:
            raise Misfit((), f"there is no stream {name!r}; {suggestion(name, streams)}")
        keys = ("streams", name)
        stream = merged(section(streams[name], keys), changes)
        return name, _stream(stream, _domains(written.get("domains")), keys)
    except Misfit as misfit:
        raise document.error(misfit.keys, misfit.fault) from None


def _without_streams(written: Mapping[str, Any]) -> Config:
    rest = {key: value for key, value in written.items() if key not in ("streams", "domains")}
    return msgspec.convert(fit(rest, type_info(Config), ()), Config, dec_hook=values.parse)


def _domains(written: Any) -> Domains:
    """The presets, changed and added to. A new domain may start from another, named by `domain`."""
    domains = dict(presets())
    for name, each in section(written, ("domains",)).items():
        keys = ("domains", name)
        own = fit(each, _STREAM, keys, whole=False)
        base = _preset(own.pop("domain"), domains, keys) if "domain" in own else domains.get(name)
        domains[name] = merged(base or {}, own)
        for key in ("window", "false_alarm", "reminder"):
            if key not in domains[name]:
                raise Misfit(keys, f"needs `{key}`, or a `domain` to start from")
    return domains


def _preset(name: str | None, domains: Domains, keys: Keys) -> Mapping[str, Any]:
    if name is None or name not in domains:
        fault = f"{name!r} is unknown" if name else "is missing"
        raise Misfit((*keys, "domain"), f"{fault}; {suggestion(name or '', domains)}")
    return domains[name]


def _stream(written: Any, domains: Domains, keys: Keys) -> StreamSettings:
    own = fit(written, _STREAM, keys, whole=False)
    preset = _preset(own.get("domain"), domains, keys)
    fit(merged(preset, own), _STREAM, keys)
    try:
        settings = resolve(own, preset)
    except msgspec.ValidationError as error:
        raise Misfit.of(error, keys) from None
    for inner, fault in stream_conflicts(settings):
        raise Misfit((*keys, *inner), fault)
    return settings
