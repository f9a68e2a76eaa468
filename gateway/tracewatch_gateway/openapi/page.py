"""The API reference: the OpenAPI document as one page, with no script and no other host."""

import re
from typing import Any

import jinja2
from markupsafe import Markup, escape

from tracewatch_gateway.openapi.document import as_title
from tracewatch_gateway.rest.schemas import Schema


def render_page(document: Schema) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tracewatch_gateway.openapi", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"prose": _prose, "type_of": _type_of, "as_title": as_title}
    operations: dict[str, list[Schema]] = {tag["name"]: [] for tag in document["tags"]}
    for path, by_verb in document["paths"].items():
        for verb, operation in by_verb.items():
            operations[operation["tags"][0]].append(operation | {"verb": verb, "path": path})
    return environment.get_template("page.html").render(api=document, operations=operations)


def _prose(text: Any) -> Markup:
    with_code = re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text)))
    return Markup(re.sub(r"\n+- ", "<br>", with_code))


def _type_of(schema: Schema) -> Markup:
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return Markup('<a href="#{0}">{0}</a>').format(name)
    if "anyOf" in schema:
        return Markup(" or ").join(dict.fromkeys(map(_type_of, schema["anyOf"])))
    if "items" in schema:
        return Markup("list of {}").format(_type_of(schema["items"]))
    if values := schema.get("additionalProperties"):
        return Markup("map of {}").format(_type_of(values))
    kinds = schema.get("type", "any JSON")
    text = kinds if isinstance(kinds, str) else " or ".join(kinds)
    return escape(text.replace("string", "time") if schema.get("format") == "date-time" else text)
