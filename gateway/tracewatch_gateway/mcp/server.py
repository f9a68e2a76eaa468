"""The tools, served by the official SDK over stateless streamable HTTP."""

from importlib.metadata import version
from typing import Any

from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import ASGIApp, Receive, Scope, Send

from tracewatch_common.errors import TracewatchError
from tracewatch_gateway.mcp.tools import INSTRUCTIONS, all_tools
from tracewatch_gateway.responses import error_response
from tracewatch_gateway.rest.encoding import render_json
from tracewatch_gateway.services import Services

READ_ONLY = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)

Context = ServerRequestContext[Any, Any]


def build_mcp_app(services: Services) -> ASGIApp:
    server = _build_server(services)

    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        # Nothing outlives a request, so each has a manager of its own.
        manager = StreamableHTTPSessionManager(server, json_response=True, stateless=True)
        async with manager.run():
            await manager.handle_request(scope, receive, send)

    return answer


def _build_server(services: Services) -> Server[Any]:
    tools = {tool.name: tool for tool in all_tools()}
    schemas = {name: tool.input_schema() for name, tool in tools.items()}
    listed = [
        types.Tool(
            name=name,
            description=tool.description,
            input_schema=schemas[name],
            annotations=READ_ONLY,
        )
        for name, tool in tools.items()
    ]

    async def list_tools(context: Context, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=listed)

    async def call_tool(
        context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        tool = tools.get(params.name)
        if tool is None:
            raise MCPError(types.INVALID_PARAMS, f"Unknown tool: {params.name[:200]}")
        assert context.request is not None
        authorization = context.request.headers["authorization"]
        try:
            tool, arguments = tool.choose(params.arguments or {})
            response = await services.call(tool.build_request(arguments), authorization, "rest")
        except TracewatchError as error:
            return _result(bytes(error_response(error).body), is_error=True)
        return _result(await render_json(tool.binding.content_of(response)), is_error=False)

    return Server(
        "tracewatch",
        version=version("tracewatch"),
        instructions=INSTRUCTIONS,
        get_tool_input_schema=schemas.get,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def _result(body: bytes, *, is_error: bool) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=body.decode())], is_error=is_error)
