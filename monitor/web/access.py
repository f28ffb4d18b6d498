"""Who may see the streams' values, and who may change a stream."""

import base64
import hmac
import ipaddress
from urllib.parse import urlsplit

from monitor.config.http import HttpSettings


def may_change(settings: HttpSettings, authorization: str) -> bool:
    """Only a bearer token counts, which a browser never adds to a request by itself."""
    scheme, _, token = authorization.partition(" ")
    return scheme.lower() == "bearer" and _is_token(settings, token.strip().encode())


def may_view(settings: HttpSettings, authorization: str, host: str) -> bool:
    # The Host header tells of a proxy in front, or of another site's name pointed at loopback.
    if _is_loopback(settings.host) and _is_loopback(_name(host)):
        return True
    return may_change(settings, authorization) or _is_token(settings, _password(authorization))


def _is_token(settings: HttpSettings, given: bytes) -> bool:
    token = settings.token
    return token is not None and hmac.compare_digest(token.reveal().encode(), given)


def _password(authorization: str) -> bytes:
    """From a browser's login box. Any user name will do."""
    try:
        return base64.b64decode(authorization.removeprefix("Basic ")).partition(b":")[2]
    except ValueError:
        return b""


def _name(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _is_loopback(name: str) -> bool:
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name == "localhost"
