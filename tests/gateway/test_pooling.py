from concurrent.futures import ThreadPoolExecutor

from tests.support.waiting import eventually


def test_traces_sent_together_each_get_their_own_answer(sqlite_stack):
    own, other = sqlite_stack.create_project(), sqlite_stack.create_project()
    key = sqlite_stack.create_key("ingest", own)
    cases = [
        (key, own, {"name": "a"}, 201, None),
        (key, own, {}, 400, "trace.name is required: it names the agent"),
        (key, other, {"name": "a"}, 404, "Project not found"),
        ("not-a-key", own, {"name": "a"}, 401, "The API key is unknown or was revoked"),
    ]

    def send(number):
        secret, project, trace, status, detail = cases[number % len(cases)]
        body = {"project_id": project, "trace": {"id": str(number), **trace}}
        headers = {"Authorization": f"Bearer {secret}"}
        answer = sqlite_stack.api.post("/traces/ingest", json=body, headers=headers)
        expected = {"detail": detail} if detail else {"trace_id": str(number)}
        assert (answer.status_code, answer.json()) == (status, expected)

    def total(project):
        listed = sqlite_stack.api.get("/traces/dashboard", params={"project_id": project})
        return listed.json()["total"]

    with ThreadPoolExecutor(32) as senders:
        list(senders.map(send, range(400)))
    eventually(lambda: total(own) == 100)
    assert total(other) == 0
