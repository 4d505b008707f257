import argparse
import sys
from datetime import date

from .dates import since
from .export import write_csv
from .orders import load

parser = argparse.ArgumentParser(prog="shop")
commands = parser.add_subparsers(dest="command", required=True)
commands.add_parser("list")
commands.add_parser("export").add_argument("--since", type=date.fromisoformat, default=date.min)
options = parser.parse_args()

if options.command == "export":
    write_csv(since(load(), options.since), sys.stdout)
else:
    for order in load():
        print(*order.values())
