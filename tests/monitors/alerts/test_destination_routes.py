import pytest
from standardwebhooks import Webhook

from tests.monitors.alerts.receiver import answer
from tests.support.stack import ADMIN_KEY, bearer
from tracewatch.alerts.v1 import destinations_pb2 as pb
from tracewatch.alerts.v1.destinations_pb2_grpc import AlertDestinationServiceStub


@pytest.fixture
def route(project):
    return f"/projects/{project}/alert-destinations"


def add(api, route, receiver, kind="webhook"):
    response = api.post(route, json={"kind": kind, "url": receiver.url})
    assert response.status_code == 201, response.text
    return response.json()


def test_a_destination_is_added_tested_and_removed(api, project, route, receiver):
    added = add(api, route, receiver)
    one = f"{route}/{added['id']}"
    assert (added["name"], len(added["events"])) == ("127.0.0.1", 6)

    delivery = api.post(f"{one}/test").json()
    (request,) = receiver.received
    body = Webhook(added["signing_secret"]).verify(request.body, request.headers)
    assert (body["event"], body["projectId"]) == ("test", project)
    assert (delivery["status"], delivery["id"]) == ("delivered", request.headers["webhook-id"])
    assert api.get(f"{one}/deliveries").json() == {"deliveries": [delivery], "next_cursor": None}

    assert api.delete(one).status_code == 204
    assert api.get(route).json()["destinations"] == []
    assert api.delete(one).status_code == 404


def test_a_failed_test_is_not_retried_and_shows_until_one_succeeds(api, route, receiver):
    receiver.answers = [answer(404)]
    one = f"{route}/{add(api, route, receiver, 'slack')['id']}"

    failed = api.post(f"{one}/test").json()
    assert (failed["status"], failed["next_attempt_at"]) == ("failed", None)
    assert api.get(route).json()["destinations"][0]["last_error"] == "Answered 404"

    delivered = api.post(f"{one}/test").json()
    assert api.get(route).json()["destinations"][0]["last_error"] is None
    first = api.get(f"{one}/deliveries", params={"limit": 1}).json()
    second = api.get(f"{one}/deliveries", params={"cursor": first["next_cursor"]}).json()
    assert (first["deliveries"], second["deliveries"]) == ([delivered], [failed])


def test_the_url_is_never_shown_and_the_secret_only_once(stack, api, route, receiver):
    receiver.answers = [answer(500)]
    slack, webhook = add(api, route, receiver, "slack"), add(api, route, receiver)
    secret = webhook.pop("signing_secret")
    one = f"{route}/{webhook['id']}"
    reads = [api.post(f"{one}/test"), api.get(route), api.get(f"{one}/deliveries")]

    assert slack["signing_secret"] is None
    assert slack["masked_url"] == f"http://127.0.0.1:{receiver.port}/…"
    assert webhook["id"] in stack.log
    for text in [str(slack), str(webhook), stack.log, *(read.text for read in reads)]:
        assert "secret-path" not in text
        assert secret not in text


def test_only_the_projects_admins_reach_a_destination(stack, api, project, route, receiver):
    added = add(api, route, receiver)
    calls = [("POST", "/test"), ("GET", "/deliveries"), ("DELETE", "")]
    elsewhere = f"/projects/{stack.create_project()}/alert-destinations"
    with stack.client(stack.create_key("read", project)) as reader:
        assert reader.get(route).status_code == reader.post(route, json={}).status_code == 403
        for method, path in calls:
            assert reader.request(method, f"{route}/{added['id']}{path}").status_code == 403
            assert api.request(method, f"{elsewhere}/{added['id']}{path}").status_code == 404
    assert api.get(elsewhere).json()["destinations"] == []
    assert receiver.received == []


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"url": "http://127.0.0.2/hook"}, "loopback"),
        ({"url": "http://[::1]/hook"}, "loopback"),
        ({"url": "ftp://127.0.0.1/hook"}, "https://"),
        ({"url": ""}, "url is required"),
        ({"kind": None}, "kind is required"),
        ({"events": ["test"]}, "events may hold only issue.created"),
        ({"events": ["issue.flagged"]}, "events"),
    ],
)
def test_a_bad_destination_is_refused(api, route, receiver, fields, cause):
    response = api.post(route, json={"kind": "webhook", "url": receiver.url, **fields})
    assert response.status_code == 400
    assert cause in response.json()["detail"]


def test_a_project_holds_20_destinations_and_pages_through_them(api, route, receiver):
    ids = [add(api, route, receiver)["id"] for _ in range(20)]
    refused = api.post(route, json={"kind": "slack", "url": receiver.url})
    assert refused.json() == {"detail": "A project may have at most 20 destinations"}

    first = api.get(route, params={"limit": 15}).json()
    second = api.get(route, params={"cursor": first["next_cursor"]}).json()
    assert [each["id"] for each in first["destinations"] + second["destinations"]] == ids


def test_destinations_are_served_over_grpc(stack, project, receiver):
    with stack.channel("monitors") as channel:
        stub, key = AlertDestinationServiceStub(channel), bearer(ADMIN_KEY)
        new = pb.CreateAlertDestinationRequest(
            project_id=project, kind=pb.DESTINATION_KIND_SLACK, url=receiver.url
        )
        added = stub.CreateAlertDestination(new, metadata=key).destination
        test = pb.TestAlertDestinationRequest(project_id=project, destination_id=added.id)
        delivery = stub.TestAlertDestination(test, metadata=key).delivery
    assert delivery.status == pb.DELIVERY_STATUS_DELIVERED
    assert receiver.received[0].json["text"] == "Test message"
