import subprocess
import sys

from hypothesis import given
from hypothesis import strategies as st

from autopilot.jobs import output, process_tree
from autopilot.jobs.log_files import Mask, RotatingFile

TEXT = st.text("abc", max_size=8).map(str.encode)


@given(st.lists(TEXT.filter(bool), max_size=3), st.lists(TEXT.filter(bool), max_size=8))
def test_masking_does_not_depend_on_where_chunks_end(secrets, chunks):
    def masked(pieces):
        mask = Mask(dict.fromkeys(secrets, b"*"))
        return b"".join(mask.feed(piece) for piece in [*pieces, b""])

    assert masked(chunks) == masked([b"".join(chunks)])
    assert not any(secret in masked(chunks) for secret in secrets)


def test_only_what_may_begin_a_secret_is_held_back():
    assert Mask({b"secret-value": b"*"}).feed(b"so far sec") == b"so far "


def test_a_follower_sees_every_line_and_a_latecomer_only_whole_ones(tmp_path, monkeypatch):
    monkeypatch.setattr(output, "AGENT_PART_BYTES", 20)
    parts, follower = RotatingFile(str(tmp_path / "out"), 20), output.LineFollower(tmp_path / "out")
    lines, followed = [f"line {number:03}" for number in range(30)], []
    for line in lines:
        parts.write(f"{line}\n".encode())
        followed += follower.new()
    parts.write(b"unended")
    assert [*followed, *follower.new(ended=True)] == [*lines, "unended"]
    late = list(output.LineFollower(tmp_path / "out").new(ended=True))
    assert late == [*lines[:2], *lines[27:], "unended"]


def test_the_marker_alone_finds_a_process_and_its_unmarked_child(tmp_path):
    marker = f"AUTOPILOT_TEST_{tmp_path.stat().st_ino}"
    script = "import subprocess; subprocess.run(['/bin/sh', '-c', 'echo $$; read x'], env={})"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], env={marker: "1"}, **pipes) as marked:
        child = int(marked.stdout.readline())
        assert process_tree.find(marker) == {marked.pid, child}
