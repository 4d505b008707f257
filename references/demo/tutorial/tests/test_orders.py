import unittest

from shop.orders import load


class OrdersTest(unittest.TestCase):
    def test_no_id_is_used_twice(self):
        ids = [order["id"] for order in load()]
        self.assertEqual(len(ids), len(set(ids)))
