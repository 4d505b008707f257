"""Who the dashboard answers."""

import httpx
import psutil

from autopilot.runs.inbox import Inbox, InboxItem
from autopilot.storage.state_paths import RepoStateDir


def test_only_its_own_page_with_its_token_may_look_or_steer(project, ui):
    inbox, url = Inbox(RepoStateDir(project.path)), httpx.URL(ui.url)
    inbox.ask(InboxItem(id="q1", kind="approval", target="story", run="story", question="Ship it?"))
    steer, order = url.copy_with(path="/steer"), {"action": "approve", "item": "q1"}
    sockets = psutil.Process(ui.pid).net_connections()
    assert [each.laddr.ip for each in sockets if each.status == "LISTEN"] == ["127.0.0.1"]

    with httpx.Client() as client:
        for status, changed in [
            (401, {"params": {"token": ""}}),
            (401, {"params": {"token": "wröng"}}),
            (403, {"headers": {"Host": f"localhost.example:{url.port}"}}),
            (403, {"headers": {"Origin": "https://site.example"}}),
            (403, {"headers": {"Origin": f"http://127.0.0.1:{url.port + 1}"}}),
            (403, {"headers": {"Origin": "null"}}),
        ]:
            for answer in client.get(url, **changed), client.post(steer, json=order, **changed):
                assert answer.status_code == status and "Ship it?" not in answer.text
        assert client.get(url.copy_remove_param("token")).status_code == 401
        assert client.get(url.copy_add_param("run", "gone")).status_code == 404
        assert client.post(steer, json={"action": "merge"}).status_code == 400
        assert inbox.reply_to("q1") is None

        shown = client.get(url)
        assert "Ship it?" in shown.text
        assert client.get(url, headers={"If-None-Match": shown.headers["ETag"]}).status_code == 304
        assert client.post(steer, json=order).text.startswith("Approved")
        assert "nothing with the id 'q1' waits" in client.post(steer, json=order).text

    assert f"--port {url.port}: " in project.cli("ui", "--port", url.port, expect=2).stderr
