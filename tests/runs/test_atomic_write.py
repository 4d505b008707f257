"""A plan's folder lies in the checkout, where a person may clean at any instant."""

import shutil

from autopilot.storage.atomic_write import write_atomically


def test_a_write_outlasts_a_git_clean_of_its_folder(tmp_path, monkeypatch):
    to_clean = [tmp_path / "plan"]
    monkeypatch.setattr("os.fsync", lambda _: to_clean and shutil.rmtree(to_clean.pop()))

    write_atomically(tmp_path / "plan/state.json", "{}")

    assert not to_clean and (tmp_path / "plan/state.json").read_text() == "{}"
