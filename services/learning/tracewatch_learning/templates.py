import asyncio

from tracewatch.learning.v1 import templates_pb2 as pb
from tracewatch.learning.v1.judge_pb2 import MONITOR_KIND_SIGNAL, MONITOR_KIND_TOOL, Words
from tracewatch.learning.v1.templates_pb2_grpc import TemplateServiceServicer
from tracewatch_common.errors import InvalidInput
from tracewatch_common.guard import Context


class TemplateServicer(TemplateServiceServicer):
    async def ListTemplates(
        self, request: pb.ListTemplatesRequest, context: Context
    ) -> pb.ListTemplatesResponse:
        return pb.ListTemplatesResponse(templates=await asyncio.to_thread(_import_templates))


async def require_known_template(words: Words) -> None:
    if words.template:
        keys = [template.key for template in await asyncio.to_thread(_import_templates)]
        if words.template not in keys:
            raise InvalidInput(f"template must be one of {', '.join(keys)}")


def _import_templates() -> list[pb.Template]:
    """Imports the judge's libraries the first time, which is too slow for the event loop."""
    from tracewatch_learning.judging import TEMPLATES

    return [
        pb.Template(
            key=template.key,
            name=template.name,
            description=template.description,
            kind=MONITOR_KIND_TOOL if template.kind == "tool" else MONITOR_KIND_SIGNAL,
        )
        for template in TEMPLATES.values()
    ]
