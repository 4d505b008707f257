import argparse

from .orders import load

parser = argparse.ArgumentParser(prog="shop")
commands = parser.add_subparsers(dest="command", required=True)
commands.add_parser("list")
parser.parse_args()

for order in load():
    print(*order.values())
