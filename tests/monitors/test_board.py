from concurrent.futures import ThreadPoolExecutor

from tests.monitors.rig import Scene


def listed_ids(scene):
    return [each["id"] for each in scene.api.get(f"{scene.path}/monitors").json()["monitors"]]


def test_an_unsaved_board_is_empty_and_unlisted_monitors_follow_oldest_first(scene):
    first, second, third = (scene.signal().id for _ in range(3))
    scene.api.delete(scene.signal().path)
    assert scene.board().json() == {"groups": [], "monitor_order": []}

    scene.put_board(monitor_order=[third])

    assert listed_ids(scene) == [third, first, second]


def test_a_write_keeps_only_live_monitors_once_each(scene, rig):
    live, deleted, foreign = scene.signal(), scene.signal(), Scene(rig).signal()
    scene.api.delete(deleted.path)
    ids = ["unknown", live.id, deleted.id, foreign.id, live.id]

    saved = scene.put_board(
        groups=[{"name": "Money", "monitor_ids": ids}], monitor_order=ids
    ).json()

    assert (saved["monitor_order"], saved["groups"][0]["monitor_ids"]) == ([live.id], [live.id])
    assert scene.board().json() == saved == scene.put_board(**saved).json()


def test_a_group_keeps_its_id_only_if_this_board_has_it_now_and_only_once(scene, rig):
    (foreign,) = Scene(rig).put_board(groups=[{"name": "Theirs"}]).json()["groups"]
    kept, removed = scene.put_board(groups=[{"name": "A"}, {"name": "B"}]).json()["groups"]
    scene.put_board(groups=[kept])
    sent = [kept, kept, removed, foreign, {"id": "mine", "name": "C"}]

    ids = [group["id"] for group in scene.put_board(groups=sent).json()["groups"]]

    assert (ids[0], len(set(ids))) == (kept["id"], 5)
    assert not set(ids[1:]) & {group["id"] for group in sent}


def test_a_monitor_starts_in_its_group_and_leaves_every_list_when_deleted(scene):
    money, tone = scene.put_board(groups=[{"name": "Money"}, {"name": "Tone"}]).json()["groups"]
    monitor = scene.signal(group_id=money["id"])
    assert monitor.created["group_ids"] == [money["id"]]
    both = [group | {"monitor_ids": [monitor.id]} for group in (money, tone)]
    scene.put_board(groups=both, monitor_order=[monitor.id])
    assert monitor.get()["group_ids"] == [money["id"], tone["id"]]

    scene.api.delete(monitor.path)

    assert scene.board().json() == {"groups": [money, tone], "monitor_order": []}


def test_deleting_a_group_keeps_its_monitors(scene):
    (group,) = scene.put_board(groups=[{"name": "Money"}]).json()["groups"]
    monitor = scene.signal(group_id=group["id"])

    scene.put_board(groups=[])

    assert monitor.get()["group_ids"] == []
    assert scene.post_monitor(group_id=group["id"]).status_code == 404
    assert listed_ids(scene) == [monitor.id]


def test_of_writers_who_read_the_same_board_only_one_saves(scene):
    etag = scene.board().headers["ETag"]

    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda n: scene.put_board(etag, groups=[{"name": n}]), "abcdef"))

    (winner,) = (answer for answer in answers if answer.status_code != 412)
    assert scene.board().json() == winner.json()
    assert scene.put_board(f"W/{winner.headers['ETag']}").status_code == 200


def test_a_new_monitor_in_a_group_makes_an_older_read_stale(scene):
    saved = scene.put_board(groups=[{"name": "Money"}])
    scene.signal(group_id=saved.json()["groups"][0]["id"])

    assert scene.put_board(saved.headers["ETag"], **saved.json()).status_code == 412
