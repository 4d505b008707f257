import argparse
import sys
from pathlib import Path

from .chart import chart
from .ranking import commonest
from .words import words


def main(argv=None):
    parser = argparse.ArgumentParser(prog="tally")
    parser.add_argument("file", help="or - for standard input")
    parser.add_argument("--top", type=int, default=0, help="chart this many of the commonest words")
    options = parser.parse_args(argv)
    text = sys.stdin.read() if options.file == "-" else Path(options.file).read_text("utf-8")
    found = words(text)
    print(len(found), "words")
    for line in chart(commonest(found, options.top)):
        print(line)


if __name__ == "__main__":
    main()
