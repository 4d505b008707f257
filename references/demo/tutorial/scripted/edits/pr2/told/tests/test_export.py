import io
import unittest

from shop.export import write_csv


class ExportTest(unittest.TestCase):
    def test_a_header_and_a_row(self):
        file = io.StringIO()
        write_csv([{"id": 1, "date": "2026-01-05", "cents": 300, "status": "paid"}], file)
        self.assertEqual(file.getvalue(), "id;date;total\n1;2026-01-05;3.00\n")
