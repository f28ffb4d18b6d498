"""Asks a schema registry for schemas, over HTTP."""

import ssl
from typing import Any

import httpx

from monitor.config.formats import RegistrySettings
from monitor.decoding.columns import Record
from monitor.decoding.parsing import parse_one
from monitor.decoding.rejects import Paused, Rejected
from monitor.errors import UserError

TIMEOUT = 5  # seconds


class RegistryApi:
    def __init__(self, settings: RegistrySettings) -> None:
        self._client = _client(settings)

    def get(self, path: str, query: dict[str, str] | None = None) -> Record:
        """Raises `Rejected` if the registry has no such schema, and `Paused` if it cannot say."""
        try:
            answer = self._client.get(path, params=query)
        except httpx.HTTPError as error:
            # The error's own text may hold the address's password.
            untrusted = "CERTIFICATE" in str(error)
            cause = "its certificate is not trusted" if untrusted else type(error).__name__
            raise Paused(f"the schema registry cannot be reached ({cause})") from None
        content = _content(answer)
        if answer.is_success and "schema" in content:
            return content
        # A bare 404 comes from a proxy or a wrong address, and says nothing about the schema.
        if content.get("error_code") in (40401, 40402, 40403):
            raise Rejected("unknown_schema")
        if answer.status_code == 404 and path.startswith("schemas/guids/"):
            self.get(f"schemas/ids/{2**31 - 1}")  # a registry from before GUIDs answers this
        refused = answer.status_code in (401, 403)
        hint = "check its credentials" if refused else "check that it is up, and its url"
        raise Paused(f"the schema registry answered {answer.status_code} with no schema; {hint}")


def _content(answer: httpx.Response) -> dict[str, Any]:
    try:
        return parse_one(answer.content)
    except Rejected:
        return {}


def _client(settings: RegistrySettings) -> httpx.Client:
    try:
        context = ssl.create_default_context(cafile=settings.ca)
        if settings.certificate:
            context.load_cert_chain(settings.certificate, settings.key)
    except OSError as error:
        raise UserError(f"schema_registry: cannot load its PEM files: {error.strerror}") from None
    password, token = settings.password, settings.token
    try:
        url = httpx.URL(settings.url.reveal())
    except httpx.InvalidURL:
        raise UserError("schema_registry.url is not a valid address") from None
    login = (settings.username, password.reveal()) if settings.username and password else None
    return httpx.Client(
        base_url=url.copy_with(userinfo=b""),  # httpx logs addresses
        auth=login or ((url.username, url.password) if url.userinfo else None),
        headers={"Authorization": f"Bearer {token.reveal()}"} if token else {},
        verify=context,
        timeout=TIMEOUT,
    )
