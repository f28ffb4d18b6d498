"""What each address answers."""

import logging
import re
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Annotated, Literal, cast, get_args
from urllib.parse import unquote

import msgspec

from monitor.config import values
from monitor.config.http import HttpSettings
from monitor.errors import UserError
from monitor.web import access, metrics, report
from monitor.web.commands import ANSWER_WITHIN, Action, Command, Commands
from monitor.web.status import Status

log = logging.getLogger(__name__)

STALLED_AFTER = 120  # seconds; longer than any one call to the broker may block
LONGEST_MUTE = values.Duration.parse("365d")
COMMAND_PATH = re.compile(rf"/api/streams/([^/]+)/({'|'.join(get_args(Action))})")


class Request(msgspec.Struct, frozen=True):
    method: Literal["GET", "POST"]
    path: str
    host: str  # that the caller asked for; empty where a proxy may have changed it
    authorization: str
    body: bytes


class Response(msgspec.Struct, frozen=True):
    status: int
    body: bytes
    type: str = "application/json"
    headers: dict[str, str] = {}


class Arguments(values.Section, frozen=True):
    duration: values.Duration | None = None
    segment: Annotated[str, msgspec.Meta(min_length=1)] | None = None
    reason: Annotated[str, msgspec.Meta(max_length=200)] | None = None


def refusal(status: int, why: str, **headers: str) -> Response:
    return Response(status, msgspec.json.encode({"error": why}), headers=headers)


class Routes:
    def __init__(
        self, settings: HttpSettings, status: Callable[[], Status], commands: Commands
    ) -> None:
        self._settings, self._status, self._commands = settings, status, commands

    def answer(self, request: Request) -> Response:
        status, now = self._status(), time.time()
        if match := COMMAND_PATH.fullmatch(request.path):
            if request.method != "POST":
                return refusal(405, "a command needs POST", Allow="POST")
            return self._command(request, cast(Action, match[2]), unquote(match[1]))
        stalled = None
        if now - status.last_progress > STALLED_AFTER:
            stalled = f"the monitor has been stalled for {now - status.last_progress:.0f} seconds"
        match request.method, request.path:
            case "GET", "/metrics":
                return Response(200, metrics.exposition(status), metrics.CONTENT_TYPE)
            case "GET", "/healthz":
                return _check(stalled)
            case "GET", "/readyz":
                return _check(stalled or status.why_not_ready())
            case "GET", "/" | "/api/status":
                if not access.may_view(self._settings, request.authorization, request.host):
                    return self._unauthorized("beyond loopback, this page", "Basic")
                if request.path == "/":
                    page = report.page(status, stalled, now)
                    return Response(200, page.encode(), "text/html; charset=utf-8")
                return Response(200, msgspec.json.encode(report.summary(status, stalled)))
        return refusal(
            404, "no such address; there are /, /metrics, /healthz, /readyz and /api/status"
        )

    def _unauthorized(self, what: str, scheme: str) -> Response:
        if self._settings.token is None:
            return refusal(403, f"{what} needs a token, and the config sets none in http.token")
        challenge = {"WWW-Authenticate": f'{scheme} realm="drift-monitor"'}
        return refusal(
            401, f"{what} needs the token that the config sets in http.token", **challenge
        )

    def _command(self, request: Request, action: Action, stream: str) -> Response:
        if not access.may_change(self._settings, request.authorization):
            log.warning("a command to %s was refused: it lacks the token", action)
            return self._unauthorized("a command", "Bearer")
        names = [each.name for each in self._status().streams]
        if stream not in names:
            return refusal(404, f"no stream is named {stream!r}; there are {', '.join(names)}")
        try:
            command = _parse(action, stream, request.body)
        except (msgspec.DecodeError, ValueError) as error:
            return refusal(400, str(error))
        return _outcome(self._commands.submit(command))


def _check(problem: str | None) -> Response:
    text = f"{problem or 'ok'}\n".encode()
    return Response(503 if problem else 200, text, "text/plain; charset=utf-8")


def _parse(action: Action, stream: str, body: bytes) -> Command:
    given = msgspec.json.decode(body or b"{}", type=Arguments, dec_hook=values.parse)
    if (action == "mute") != (given.duration is not None):
        raise ValueError('mute, and only mute, takes a duration, like {"duration": "2h"}')
    if given.duration and given.duration > LONGEST_MUTE:
        raise ValueError(f"a mute may last {LONGEST_MUTE} at most")
    if given.segment and action in ("accept", "rollback"):
        raise ValueError(f"{action} applies to the whole stream, and takes no segment")
    until = time.time() + given.duration if given.duration else 0
    return Command(action, stream, given.segment, until, given.reason)


def _outcome(answer: Future[str]) -> Response:
    try:
        return Response(200, msgspec.json.encode({"done": answer.result(ANSWER_WITHIN)}))
    except UserError as error:
        return refusal(409, str(error))
    except TimeoutError:
        if answer.cancel():
            return refusal(503, "the monitor is too busy or stalled; nothing was changed")
        return refusal(
            504, "the command is not confirmed yet; `status` will show if it took effect"
        )
