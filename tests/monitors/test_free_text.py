"""Text that a person pastes from a trace may hold NUL, as the trace's own does."""


def test_nul_in_a_reason_or_a_monitors_words_is_replaced(scene):
    [trace_id] = scene.ingest("wrong")
    monitor = scene.behavior(name="Says \0", trace_phrasing="It said \0").settled()
    monitor.correct(trace_id, "include", reason="wrong\0order")

    [correction] = monitor.get("/feedback")["feedback"]
    assert (monitor.get()["name"], correction["reason"]) == ("Says \ufffd", "wrong\ufffdorder")
    examples = [{"trace_id": trace_id, "verdict": "include", "reason": "a\0"}]
    assert scene.post_monitor(kind="signal", examples=examples).is_success


def test_nul_in_an_id_or_a_filter_is_refused(scene):
    examples = [{"trace_id": "t\0", "verdict": "include"}]
    for fields in [{"agent_name": "a\0"}, {"examples": examples}]:
        response = scene.post_monitor(kind="signal", **fields)
        assert (response.status_code, "NUL" in response.json()["detail"]) == (400, True)
