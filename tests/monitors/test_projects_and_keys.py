import uuid

from tests.support.waiting import eventually


def test_a_project_is_created_read_and_changed(api):
    created = api.post("/projects", json={"name": "Shop", "description": "Checkout agents"})
    project = created.json()
    assert created.status_code == 201
    assert str(uuid.UUID(project["id"])) == project["id"]

    changed = api.patch(f"/projects/{project['id']}", json={"name": "Store"}).json()

    assert (changed["name"], changed["description"]) == ("Store", "Checkout agents")
    assert api.get(f"/projects/{project['id']}").json() == changed


def test_a_project_cannot_lose_its_name(api, project):
    refused = api.patch(f"/projects/{project}", json={"name": ""})
    assert (refused.status_code, refused.json()) == (400, {"detail": "name must not be empty"})


def test_pages_hold_every_key_once(stack, project):
    with stack.client(stack.create_key("admin", project)) as api:
        for _ in range(4):
            stack.create_key("read", project)
        pages = [api.get("/api-keys", params={"limit": 2}).json()]
        while cursor := pages[-1]["next_cursor"]:
            pages.append(api.get("/api-keys", params={"limit": 2, "cursor": cursor}).json())

        assert [len(page["api_keys"]) for page in pages] == [2, 2, 1]
        paged = [key for page in pages for key in page["api_keys"]]
        assert paged == api.get("/api-keys").json()["api_keys"]


def test_a_secret_is_shown_once_and_never_stored(sqlite_stack):
    created = sqlite_stack.api.post("/api-keys", json={"name": "CI", "scope": "ingest"})
    secret = created.json()["key"]

    assert created.status_code == 201
    assert secret not in sqlite_stack.api.get("/api-keys", params={"limit": 500}).text
    stored = b"".join(path.read_bytes() for path in sqlite_stack.data_dir.glob("access.db*"))
    assert created.json()["id"].encode() in stored
    assert secret.encode() not in stored


def test_a_revoked_key_stops_working(stack):
    key = stack.api.post("/api-keys", json={"name": "Brief", "scope": "read"}).json()
    with stack.client(key["key"]) as api:
        assert api.get("/projects").status_code == 200
        assert stack.api.delete(f"/api-keys/{key['id']}").status_code == 204
        eventually(lambda: api.get("/projects").status_code == 401)


def test_a_limited_key_sees_and_makes_nothing_beyond_its_project(stack, project):
    other = stack.create_project()
    wide_key = stack.api.get("/api-keys/current").json()
    with stack.client(stack.create_key("admin", project)) as api:
        assert [each["id"] for each in api.get("/projects").json()["projects"]] == [project]
        assert api.get(f"/projects/{other}").json() == api.get(f"/projects/{uuid.uuid4()}").json()
        assert api.post("/projects", json={"name": "Mine"}).status_code == 403
        new_key = {"name": "Wider", "scope": "admin"}
        assert api.post("/api-keys", json=new_key).status_code == 403
        assert api.post("/api-keys", json=new_key | {"project_id": other}).status_code == 404
        assert api.post("/api-keys", json=new_key | {"project_id": project}).status_code == 201
        assert api.delete(f"/api-keys/{wide_key['id']}").status_code == 404


def test_no_key_can_have_the_service_scope(api):
    refused = api.post("/api-keys", json={"name": "Sneaky", "scope": "service"})
    assert refused.json() == {"detail": "scope must be ingest, read or admin"}


def test_the_operators_key_is_replaced_and_not_revoked(api):
    refused = api.delete(f"/api-keys/{api.get('/api-keys/current').json()['id']}")
    assert refused.status_code == 400
    assert "TRACEWATCH_ADMIN_KEY" in refused.json()["detail"]
