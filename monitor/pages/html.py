"""The template environment that every page shares."""

from functools import cache
from typing import Any

import jinja2

from monitor.words import counted, duration, moment, number, percent, words


def page(template: str, **values: Any) -> str:
    """Fill a template of `monitor/pages/templates`. Every value is escaped."""
    return _environment().get_template(template).render(values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("monitor.pages"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = (number, percent, moment, duration, counted, words)
    environment.filters.update({each.__name__: each for each in filters})
    return environment
