import grpc
import pytest

from tests.support.ports import free_ports
from tests.support.stack import SERVICE_KEY
from tracewatch.access.v1.projects_pb2 import GetProjectRequest
from tracewatch.access.v1.projects_pb2_grpc import ProjectServiceStub
from tracewatch_common.channels import open_service_channel
from tracewatch_common.errors import NotFound, Unavailable
from tracewatch_common.settings import Settings


async def get_project(grpc_port, project_id):
    settings = Settings(grpc_port=grpc_port, service_key=SERVICE_KEY)
    async with open_service_channel(settings, "monitors") as channel:
        return await ProjectServiceStub(channel).GetProject(
            GetProjectRequest(project_id=project_id)
        )


async def test_a_call_between_services_carries_the_service_key(sqlite_stack):
    project_id = sqlite_stack.create_project("Shop")
    assert (await get_project(sqlite_stack.grpc_port, project_id)).project.name == "Shop"


async def test_an_error_crosses_services_as_itself(sqlite_stack):
    with pytest.raises(NotFound, match="Project not found"):
        await get_project(sqlite_stack.grpc_port, "unknown")


async def test_a_service_that_is_down_is_named_without_its_address():
    with pytest.raises(Unavailable) as raised:
        await get_project(free_ports(3), "any")
    assert str(raised.value) == "The monitors service is not available; try again shortly"


async def test_a_call_reaches_a_service_that_has_only_just_come_up():
    settings = Settings(grpc_port=free_ports(1), service_key="key")
    server = grpc.aio.server()
    echo = {"Echo": grpc.unary_unary_rpc_method_handler(lambda request, _: request)}
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("Test", echo)])
    async with open_service_channel(settings, "monitors") as channel:
        call = channel.unary_unary("/Test/Echo")
        with pytest.raises(Unavailable):
            await call(b"down")
        server.add_insecure_port(settings.address_of("monitors"))
        await server.start()
        try:
            assert await call(b"up") == b"up"
        finally:
            await server.stop(0)
