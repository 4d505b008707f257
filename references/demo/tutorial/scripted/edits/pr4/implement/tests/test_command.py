import subprocess
import sys
import unittest


class CommandTest(unittest.TestCase):
    def test_export_since_a_day(self):
        argv = [sys.executable, "-m", "shop", "export", "--since", "2026-02-20"]
        printed = subprocess.check_output(argv, text=True)
        self.assertEqual(printed, "id;date;total\n1004;2026-02-28;7.05\n")
