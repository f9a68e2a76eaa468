"""Walks every RPC and route in the descriptors, so that a new one cannot be added unguarded."""

import uuid

import grpc
import pytest
from google.protobuf.message_factory import GetMessageClass
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from tests.support.stack import bearer
from tracewatch.api.v1.options_pb2 import SCOPE_ADMIN, SCOPE_INGEST, SCOPE_READ, SCOPE_SERVICE
from tracewatch_common.access.callers import Caller
from tracewatch_common.protos import all_methods, all_services, method_rules, rpc_path, served_by
from tracewatch_common.settings import SERVICES
from tracewatch_gateway.rest.bindings import PATH_VARIABLE, all_bindings

SCOPES = {"ingest": SCOPE_INGEST, "read": SCOPE_READ, "admin": SCOPE_ADMIN}


@pytest.fixture(scope="module")
def call(sqlite_stack):
    channels = {service: sqlite_stack.channel(service) for service in SERVICES}

    def call(method, key, **fields):
        """The status and reason with which an RPC answers."""
        rpc = channels[served_by(method.containing_service)].unary_unary(rpc_path(method))
        request = GetMessageClass(method.input_type)(**fields).SerializeToString()
        try:
            rpc(request, metadata=bearer(key) if key else None, timeout=30)
        except grpc.RpcError as error:
            return error.code(), error.details()
        return grpc.StatusCode.OK, ""

    yield call
    for channel in channels.values():
        channel.close()


def test_every_rpc_declares_its_scopes_and_one_without_is_refused():
    assert [method.full_name for method in all_methods() if not method_rules(method).scopes] == []
    for scope in [*SCOPES.values(), SCOPE_SERVICE]:
        assert not Caller("", scope, None, "grpc").has_any([])


def test_the_ingest_scope_opens_only_ingest():
    bindings = [each for each in all_bindings() if SCOPE_INGEST in method_rules(each.method).scopes]
    paths = {binding.path for binding in bindings}
    assert paths == {"/traces/ingest", "/traces/ingest-batch", "/traces/ingest-status"}


def test_the_read_scope_changes_nothing():
    bindings = [each for each in all_bindings() if SCOPE_READ in method_rules(each.method).scopes]
    assert {binding.path for binding in bindings if binding.verb != "GET"} <= {
        "/projects/{project_id}/analytics/query",
        "/projects/{project_id}/monitor-previews",
        "/sign-in-links",  # Which stand for the same key.
    }


@pytest.mark.parametrize("key", [None, "not-a-key"])
def test_every_rpc_needs_a_key(call, key):
    for method in all_methods():
        assert call(method, key)[0] == grpc.StatusCode.UNAUTHENTICATED, method.full_name


@pytest.mark.parametrize("key", [None, "not-a-key"])
def test_every_route_needs_a_key_even_for_a_bad_request(sqlite_stack, key):
    with sqlite_stack.client(key) as api:
        for binding in all_bindings():
            path = PATH_VARIABLE.sub(str(uuid.uuid4()), binding.path)
            assert api.request(binding.verb, path).status_code == 401, path
            assert api.request(binding.verb, f"{path}?x=1", content="{").status_code == 401, path


@pytest.mark.parametrize("scope", SCOPES)
def test_every_rpc_refuses_the_wrong_scope(sqlite_stack, call, scope):
    key = sqlite_stack.create_key(scope)
    for method in all_methods():
        declared = set(method_rules(method).scopes)
        allowed = declared != {SCOPE_SERVICE} if scope == "admin" else SCOPES[scope] in declared
        if not allowed:
            assert call(method, key)[0] == grpc.StatusCode.PERMISSION_DENIED, method.full_name


def test_every_rpc_treats_another_project_as_an_unknown_one(sqlite_stack, call):
    key = sqlite_stack.create_key("admin", sqlite_stack.create_project())
    foreign = sqlite_stack.create_project()
    for method in all_methods():
        is_public = set(method_rules(method).scopes) != {SCOPE_SERVICE}
        if is_public and "project_id" in method.input_type.fields_by_name:
            for project_id in (foreign, str(uuid.uuid4())):
                answer = call(method, key, project_id=project_id)
                assert answer == (grpc.StatusCode.NOT_FOUND, "Project not found"), method.full_name


@pytest.mark.parametrize("service", SERVICES)
def test_health_and_reflection_need_no_key(sqlite_stack, call, service):
    with sqlite_stack.channel(service) as channel:
        health = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
        listed = set(ProtoReflectionDescriptorDatabase(channel).get_services())
    assert health.status == health_pb2.HealthCheckResponse.SERVING
    assert {each.full_name for each in all_services() if served_by(each) == service} <= listed
