"""The templates' environment. Every value is escaped, and only `markdown.py` makes HTML."""

from collections.abc import Mapping
from typing import Any

import jinja2

from tracewatch_gateway.dashboard import charts, formats
from tracewatch_gateway.dashboard.markdown import Markdown
from tracewatch_gateway.dashboard.routes import PREFIX


class _Environment(jinja2.Environment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        # Keys come first, so that an answer's `values` or `items` is not taken for a method.
        if type(obj) is dict and attribute in obj:
            return obj[attribute]
        return super().getattr(obj, attribute)


_environment = _Environment(
    loader=jinja2.PackageLoader("tracewatch_gateway.dashboard"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.filters.update(formats.FILTERS)
_environment.globals.update(prefix=PREFIX, charts=charts, Markdown=Markdown)


def render(template: str, context: Mapping[str, Any]) -> str:
    return _environment.get_template(template).render(context)
