from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from tests.support.stack import ADMIN_KEY, SERVICE_KEY
from tests.support.waiting import eventually
from tracewatch_common.access.secrets import hash_secret
from tracewatch_common.clock import utc_now
from tracewatch_common.errors import Unauthenticated
from tracewatch_common.serving import open_access_control
from tracewatch_monitors.access import sessions
from tracewatch_monitors.access.first_start import prepare_access


def test_up_prints_a_link_without_the_key(sqlite_stack):
    assert f"{sqlite_stack.url}/ui/sign-in#tw_" in sqlite_stack.log
    assert ADMIN_KEY not in sqlite_stack.log


def test_a_links_token_works_for_one_of_many_callers(stack):
    token = stack.api.post("/sign-in-links").json()["path"].partition("#")[2]
    with stack.client(token) as api, ThreadPoolExecutor(8) as pool:
        statuses = pool.map(lambda _: api.get("/api-keys/current").status_code, range(8))
        assert sorted(statuses) == [200] + [401] * 7


async def test_a_stand_in_ends_with_its_time_or_its_key(settings):
    async with open_access_control(settings) as access:
        await prepare_access(access.database, settings, utc_now())

        async def start(age, single_use):
            then = utc_now() - age
            started = await sessions.start(
                access.database, hash_secret(ADMIN_KEY), then, single_use=single_use
            )
            return f"Bearer {started[0]}"

        for age, single_use in [(timedelta(minutes=14), True), (timedelta(days=13), False)]:
            assert await access.authenticate(await start(age, single_use), "dashboard")
        for age, single_use in [(timedelta(minutes=16), True), (timedelta(days=15), False)]:
            with pytest.raises(Unauthenticated):
                await access.authenticate(await start(age, single_use), "dashboard")

        session = await start(timedelta(), single_use=False)
        rotated = settings.model_copy(
            update={"admin_key": type(settings.admin_key)("another-admin-key")}
        )
        await prepare_access(access.database, rotated, utc_now())
        with pytest.raises(Unauthenticated):
            await access.authenticate(session, "dashboard")


def test_the_cookie_is_guarded_and_is_not_the_key(site, visitor):
    headers = {"Authorization": f"Bearer {site.key}", "Origin": "https://tracewatch.test"}
    cookie = visitor().post("/ui/sign-in", headers=headers).headers["set-cookie"]

    assert {"HttpOnly", "SameSite=lax", "Path=/ui", "Secure"} <= set(cookie.split("; "))
    assert site.key not in cookie


def test_only_read_and_admin_keys_sign_in(site, visitor):
    browser = visitor()
    for key, status in [("wrong", 401), (site.stack.create_key("ingest"), 403), (SERVICE_KEY, 404)]:
        refused = browser.post("/ui/sign-in", headers={"Authorization": f"Bearer {key}"})
        assert (refused.status_code, refused.headers.get("set-cookie")) == (status, None)


def test_a_change_needs_the_sessions_own_token(site, visitor):
    browser, other = visitor(), visitor()
    rename = {"project_id": site.project, "name": "Renamed"}
    for token in ["", other.headers["X-CSRF-Token"]]:
        for path in ["/ui/calls/UpdateProject", "/ui/sign-out", "/ui/sign-in"]:
            assert (
                browser.post(path, json=rename, headers={"X-CSRF-Token": token}).status_code == 403
            )
    assert site.read("")["name"] == "Test"
    assert (
        browser.post("/ui/calls/UpdateProject", json=rename).json()["project"]["name"] == "Renamed"
    )


def test_scopes_and_projects_apply_as_in_the_api(site, visitor):
    reader = visitor(site.stack.create_key("read", site.project))
    rename = {"project_id": site.project, "name": "Renamed"}

    assert reader.get(site.home).status_code == 200
    assert reader.post("/ui/calls/UpdateProject", json=rename).status_code == 403
    assert reader.get(f"{site.home}/settings/keys").status_code == 403
    assert reader.get(f"/ui/projects/{site.stack.create_project()}").status_code == 404
    assert reader.post("/ui/calls/CreateSession", json={}).status_code == 404


def test_signing_out_or_revoking_the_key_ends_the_session(site, visitor):
    leaving, staying = visitor(), visitor()
    copied = {"Cookie": f"tracewatch_session={leaving.cookies['tracewatch_session']}"}

    leaving.post("/ui/sign-out").raise_for_status()
    eventually(lambda: leaving.get(site.home, headers=copied).status_code == 303)
    assert staying.get(site.home).status_code == 200

    key = staying.post("/ui/calls/GetCurrentApiKey", json={}).json()["api_key"]
    site.api.delete(f"/api-keys/{key['id']}").raise_for_status()
    eventually(lambda: staying.get(site.home).status_code == 303)


def test_a_session_cannot_renew_itself(site, visitor):
    browser = visitor()
    copied = {"Authorization": f"Bearer {browser.cookies['tracewatch_session']}"}

    for path in ["/ui/calls/CreateSignInLink", "/ui/sign-in"]:
        assert browser.post(path, json={}, headers=copied).status_code == 403
    assert browser.post("/sign-in-links", headers=copied).status_code == 403


@pytest.mark.parametrize("elsewhere", ["https://other.test/", "//other.test", "javascript:1"])
def test_signing_in_never_leads_to_another_site(sqlite_stack, elsewhere):
    page = sqlite_stack.api.get("/ui/sign-in", params={"next": elsewhere})
    assert 'data-destination="/ui/"' in page.text
