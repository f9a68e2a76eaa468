import gzip
import json
import signal

import pytest

from tests.support.stack import Stack


@pytest.fixture
def api(sqlite_stack):
    return sqlite_stack.api


def test_json_has_words_for_enums_and_null_for_what_is_unset(api):
    key = api.post("/api-keys", json={"name": "Docs", "scope": "read"}).json()
    assert set(key) == {"id", "name", "scope", "project_id", "created_at", "key"}
    assert (key["scope"], key["project_id"], key["created_at"][-1]) == ("read", None, "Z")


@pytest.mark.parametrize(
    ("body", "detail"),
    [
        ('{"name": "a", "nmae": "b"}', "Unknown key: nmae (allowed: name, scope, project_id)"),
        ('{"name": "a", "projectId": ""}', "Unknown key: projectId"),
        ('{"name": 7}', "name must be a string"),
        ('{"name": "a", "scope": "READ"}', "scope must be one of ingest, read, admin"),
        ('{"name": "a", "scope": []}', "scope must be one of ingest, read, admin"),
        ('{"name": "a"}', "scope is required"),
        ('{"name": "", "scope": "read"}', "name is required"),
        (json.dumps({"name": "n" * 201, "scope": "read"}), "name may hold at most 200 characters"),
        ('{"name": "a\\u0000", "scope": "read"}', "name must not hold a NUL character"),
        ('{"name": "\\ud83d", "scope": "read"}', "name is not valid Unicode text"),
        ('{"\\ud83d": 1}', "Unknown key: ?"),
        ("[]", "The body must be an object"),
        ('{"name": ', "The body is not valid JSON"),
        (b'{"name": "\xff"}', "The body is not valid JSON"),
        ("[" * 100_000, "The body's JSON is nested too deeply"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_a_bad_body_is_a_400_that_names_the_cause(api, body, detail):
    refused = api.post("/api-keys", content=body)
    assert refused.status_code == 400
    assert refused.json()["detail"].startswith(detail)


@pytest.mark.parametrize(
    ("query", "detail"),
    [
        ("limit=0", "limit must be from 1 to 500"),
        ("limit=501", "limit must be from 1 to 500"),
        ("limit=ten", "limit must be an integer"),
        ("limit=1.5", "limit must be an integer"),
        ("limit=99999999999999999999", "limit is out of range"),
        ("cursor=abc", "cursor is not valid"),
        ("cursor=%C3%A9", "cursor is not valid"),
        ("page=2", "Unknown query parameter: page (allowed: limit, cursor)"),
    ],
)
def test_a_bad_query_string_is_a_400_that_names_the_cause(api, query, detail):
    refused = api.get(f"/projects?{query}")
    assert refused.status_code == 400
    assert refused.json()["detail"].startswith(detail)


def test_blank_query_parameters_count_as_absent(api):
    assert api.get("/projects?limit=&cursor=").json() == api.get("/projects").json()


def test_a_body_cannot_override_the_path(sqlite_stack, api):
    first, second = sqlite_stack.create_project(), sqlite_stack.create_project()
    refused = api.patch(f"/projects/{first}", json={"project_id": second, "name": "Moved"})
    assert refused.json()["detail"].startswith("Unknown key: project_id")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_body_is_read_as_editors_save_it(api, encoding):
    created = api.post("/projects", content='{"name": "Café"}\r\n'.encode(encoding))
    assert created.json()["name"] == "Café"


def test_a_gzipped_body_is_read_and_its_limit_counts_after_decompression(api):
    def post(body):
        return api.post("/projects", content=body, headers={"Content-Encoding": "gzip"})

    assert post(gzip.compress(b'{"name": "Zipped"}')).json()["name"] == "Zipped"
    assert post(b"plain").status_code == 400
    bomb = post(gzip.compress(b" " * 3 * 2**20))
    assert (bomb.status_code, bomb.json()["detail"]) == (
        413,
        "The request body is over the limit of 2 MiB",
    )


def test_an_unknown_route_or_verb_is_explained_in_json(api):
    assert api.get("/nowhere").json() == {"detail": "There is no route for GET /nowhere"}
    wrong_verb = api.put("/projects")
    assert (wrong_verb.status_code, "POST" in wrong_verb.headers["allow"]) == (405, True)


def test_a_key_that_no_header_should_hold_is_a_401(api):
    assert api.get("/projects", headers={"Authorization": "Bearer é".encode()}).status_code == 401


def test_a_service_that_is_down_is_a_503_while_ingest_goes_on(tmp_path):
    with Stack(tmp_path) as stack, stack.client(None) as anonymous:
        project = stack.create_project()
        assert anonymous.get("/readyz").status_code == 200
        # A stopped supervisor restarts nothing.
        stack.process.send_signal(signal.SIGSTOP)
        stack.part("monitors").kill()
        stack.part("learning").kill()

        refused = stack.api.get("/projects")
        sent = stack.api.post(
            "/traces/ingest", json={"project_id": project, "trace": {"name": "a"}}
        )
        unready = anonymous.get("/readyz")
        alive = anonymous.get("/healthz")
        stack.process.send_signal(signal.SIGCONT)

    assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
    assert sent.status_code == 201
    assert unready.json() == {"detail": "These services do not answer: monitors, learning"}
    assert (unready.status_code, alive.status_code) == (503, 200)
