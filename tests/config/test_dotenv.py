"""The secrets in copied `.env` files."""

import os
import subprocess
import sys

import pytest

from autopilot.config.secrets import known_secrets
from autopilot.core.settings import Settings


@pytest.fixture
def secrets_in(tmp_path):
    def read(text):
        (tmp_path / ".env").write_text(text)
        return known_secrets(Settings(copy=[".env"]), tmp_path, {}).values

    return read


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("KEY=first-value\nKEY=second-value", {"first-value", "second-value"}),
        ("A=other\nKEY=prefix-${A}", {"prefix-${A}"}),
        (r'KEY="with \"quotes\""', {'with "quotes"', r"with \"quotes\""}),
        (r'KEY="first\nsecond"', {"first\nsecond", r"first\nsecond"}),
        ('KEY="first\nsecond"', {"first\nsecond"}),
        (r"KEY='two\\slashes'", {r"two\slashes", r"two\\slashes"}),
        ("DIR='C:\\'\nKEY='after-a-folder'", {"after-a-folder"}),
        ('export KEY="shell-style";', {"shell-style"}),
        ('KEY="never-closed\nTOKEN=next-line', {'"never-closed', "next-line"}),
        ('DIR="C:\\\nKEY="after-a-folder"', {"after-a-folder"}),
        ("KEY = #starts-with-a-hash", {"#starts-with-a-hash"}),
        ("# KEY=commented-out\nKEY\nTOKEN=\nSECRET=''", set()),
    ],
)
def test_a_value_is_known_as_loaded_and_as_written(secrets_in, text, wanted):
    assert secrets_in(text) == wanted


def test_reading_is_silent_and_leaves_the_environment_alone(secrets_in, caplog, capsys):
    before = dict(os.environ)
    assert secrets_in("not an assignment\nKEY=long-enough") == {"long-enough"}
    assert (dict(os.environ), caplog.text, capsys.readouterr().err) == (before, "", "")


def test_the_parser_is_not_loaded_without_a_file_to_read(tmp_path):
    code = """
import pathlib, sys
from autopilot.config.secrets import Settings, known_secrets
known_secrets(Settings(copy=[".env"]), pathlib.Path.cwd(), {})
sys.exit("dotenv" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
