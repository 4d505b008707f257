import unittest

from shop.money import euros


class MoneyTest(unittest.TestCase):
    def test_there_are_always_two_decimals(self):
        self.assertEqual(euros(1250), "12.50")
