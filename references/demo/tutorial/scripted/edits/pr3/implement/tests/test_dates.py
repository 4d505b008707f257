import unittest
from datetime import date

from shop.dates import since
from shop.orders import load


class DatesTest(unittest.TestCase):
    def test_older_orders_are_left_out(self):
        ids = [order["id"] for order in since(load(), date(2026, 2, 3))]
        self.assertEqual(ids, [1002, 1003, 1004])
