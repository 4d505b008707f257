import io
import unittest

from shop.export import write_csv


class CancelledTest(unittest.TestCase):
    def test_a_cancelled_order_has_no_row(self):
        file = io.StringIO()
        write_csv([{"id": 1, "date": "2026-01-05", "cents": 300, "status": "cancelled"}], file)
        self.assertEqual(file.getvalue(), "id;date;total\n")
