import io
import unittest
from contextlib import redirect_stdout
from unittest.mock import patch

from tally.__main__ import main


class PipeTest(unittest.TestCase):
    def test_a_dash_reads_standard_input(self):
        with patch("sys.stdin", io.StringIO("to be")), redirect_stdout(io.StringIO()) as out:
            main(["-"])
        self.assertEqual(out.getvalue(), "2 words\n")
