"""Takes operators' commands from any replica to the judge, and brings its answers back."""

import time
import uuid
from concurrent.futures import Future

from monitor.errors import UserError
from monitor.service.forwarding import Write
from monitor.service.replicas.messages import Order, addressed, standing_of
from monitor.state.mirror import Mirror
from monitor.web.commands import ANSWER_WITHIN, Commands


class Orders:
    def __init__(self, commands: Commands, write: Write, summaries: str) -> None:
        self._commands, self._write, self._summaries = commands, write, summaries
        self._asked: list[tuple[Order, Future[str]]] = []

    def relay(self, mirror: Mirror) -> None:
        for command, answer in self._commands.drain():
            order = Order(uuid.uuid4().hex, command, time.time() + ANSWER_WITHIN)
            try:
                self._write([addressed(self._summaries, command.stream, order)])
                self._asked.append((order, answer))
            except UserError as error:
                answer.set_exception(error)
        for order, answer in self._asked:
            answers = standing_of(mirror, order.command.stream).answers
            if refusal := answers.get(order.id):
                answer.set_exception(UserError(refusal))
            elif order.id in answers:
                answer.set_result(order.command.describe())
        self._asked = [
            (order, answer)
            for order, answer in self._asked
            if not answer.done() and time.time() < order.expires
        ]
