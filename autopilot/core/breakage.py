"""Which files `doctor` breaks to prove that `verify` can fail, and how."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath

# The code joins these words, so a linter that quotes its source does not print them.
PRINTED_IF_RUN = "broken on purpose"
_HALVES = '"broken on"{}" purpose"'
_PLUS = _HALVES.format(" + ")
UNPARSABLE = ") broken by autopilot doctor }\n"
_MAX_LANGUAGES = 3
_MIN_SHARE = 0.2  # of the files of the commonest language


@dataclass(frozen=True)
class Language:
    name: str
    suffixes: str
    # Valid code that fails when it is loaded. A check that only parses it, and tests that import
    # some other copy, stay green. A compiler needs no such thing.
    failing: str | None = None


_SHELL = Language("shell", ".sh .bash", f"#!/bin/sh\necho {_HALVES.format('')}\nexit 1\n")
_LANGUAGES = (
    Language("Python", ".py", f'"""Broken."""\n\nraise RuntimeError({_PLUS})\n'),
    Language("JavaScript", ".js .jsx .mjs .cjs", f"throw new Error({_PLUS});\n"),
    Language("TypeScript", ".ts .tsx .mts .cts", f"throw new Error({_PLUS});\n"),
    Language("Ruby", ".rb", f"# frozen_string_literal: true\n\nraise {_PLUS}\n"),
    Language("PHP", ".php", f"<?php\n\nthrow new Exception({_HALVES.format(' . ')});\n"),
    Language("Perl", ".pm .pl", f"die {_HALVES.format(' . ')};\n"),
    Language("Lua", ".lua", f"error({_HALVES.format(' .. ')})\n"),
    Language("R", ".R", f"stop({_HALVES.format(', ')})\n"),
    Language("Julia", ".jl", f"error({_HALVES.format(', ')})\n"),
    Language("C and C++", ".c .h .cc .cpp .cxx .hpp .m .mm"),
    Language("C#", ".cs"),
    Language("Clojure", ".clj .cljs .cljc"),
    Language("Dart", ".dart"),
    Language("Elixir", ".ex"),
    Language("Erlang", ".erl"),
    Language("F#", ".fs"),
    Language("Go", ".go"),
    Language("Haskell", ".hs"),
    Language("Java", ".java"),
    Language("Kotlin", ".kt"),
    Language("OCaml", ".ml"),
    Language("Rust", ".rs"),
    Language("Scala", ".scala"),
    Language("Swift", ".swift"),
    Language("Zig", ".zig"),
    _SHELL,
)
_BY_SUFFIX = {suffix: each for each in _LANGUAGES for suffix in each.suffixes.split()}
_TEST = re.compile(
    r"(^|/)((?i:tests?|specs?)|t|__tests__|e2e|testdata|[^/]*\.Tests?)/"
    r"|(^|/)(test[_.-]|tests\.|conftest\.|run_?tests)[^/]*$"
    r"|([._-](test|spec)s?|[a-z0-9](Tests?|Spec))\.\w+$"
)
_NOT_THE_PRODUCT = re.compile(
    r"(^|/)\.|(^|/)(vendor|node_modules|third_party)/"
    r"|^(docs?|examples?|scripts?|tools|ci|bench(es|marks?)?|buildSrc|build-logic)/"
    r"|(^|/)(setup|noxfile|manage|conanfile|gulpfile|Gruntfile|build|magefile|Package|Setup)\.\w+$"
    r"|[.-](config|conf|setup|d)\.\w+$"
)
_RUNS_TESTS = re.compile(
    r"\b(pytest|unittest|tox|nox|jest|vitest|mocha|rspec|phpunit|prove|bats)\b|--test\b"
    r"|\w +(run +)?test\b|\btests?[/_]\S*\.\w+"
)


def main_sources(files: Iterable[str], commands: str) -> dict[Language, list[str]]:
    """The source files of the main languages. A script that `commands` name is a check itself."""
    named = {word.removeprefix("./") for word in re.split(r"[\s;&|()'\"]+", commands)}
    found = defaultdict(list)
    for path in files:
        language = _BY_SUFFIX.get(PurePosixPath(path).suffix)
        if language and not (path in named or _TEST.search(path) or _NOT_THE_PRODUCT.search(path)):
            found[language].append(path)
    if len(found) > 1:
        found.pop(_SHELL, None)  # beside other code, it is there to build and check that
    ranked = sorted(found, key=lambda language: -len(found[language]))[:_MAX_LANGUAGES]
    return {
        each: found[each]
        for each in ranked
        if len(found[each]) >= _MIN_SHARE * len(found[ranked[0]])
    }


def runs_tests(verify: str) -> bool:
    return bool(_RUNS_TESTS.search(verify))
