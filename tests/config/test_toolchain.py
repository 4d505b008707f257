"""What `init` guesses from CI files and project files. All of them are written for these tests."""

import json
import subprocess
import textwrap

import pytest

from autopilot.config.toolchain import guess_toolchain
from autopilot.config.toolchain.expressions import expand
from autopilot.config.toolchain.model import UNKNOWN
from autopilot.config.toolchain.script import scripts
from autopilot.core.criteria import pipeline
from tests.support.repo import Repo

CI = ".github/workflows/ci.yml"


def workflow(*steps, on="pull_request", name="test", **job):
    steps = [{"run": step} if isinstance(step, str) else step for step in steps]
    return json.dumps({"on": on, "jobs": {name: {"runs-on": "ubuntu", "steps": steps, **job}}})


def package(**scripts):
    return json.dumps({"scripts": scripts})


@pytest.fixture
def guess(tmp_path):
    def guess(files):
        Repo(tmp_path).write({name: textwrap.dedent(text) for name, text in files.items()})
        return guess_toolchain(tmp_path)

    return guess


def lines(tools):
    """Those of `setup` and of `verify`."""
    return tuple([text for text, _ in script if text != "set -e"] for script in scripts(tools))


def in_venv(installs, checks):
    activate = ". .venv/bin/activate"
    return ["python3 -m venv .venv", activate, *installs], [activate, *checks]


def test_installs_go_to_setup_and_checks_to_verify_each_with_its_line(guess):
    text = """\
        on: [push]
        jobs:
          web:
            defaults: {run: {working-directory: web}}
            services: {postgres: {image: postgres}}
            steps:
              - run: npm ci && npm run lint
              - env: {TZ: UTC, FORCE_COLOR: 1}
                working-directory: api
                run: |
                  echo starting  # a comment
                  go test \\
                    ./...
        """
    tools = guess({CI: text})
    assert scripts(tools) == (
        [("(cd web && npm ci) || exit", f"{CI}:7")],
        [
            ("set -e", ""),
            ("(cd web && npm run lint) || exit", f"{CI}:7"),
            ("(cd api && TZ=UTC go test ./...) || exit", f"{CI}:10"),
        ],
    )
    assert tools.services == {"postgres": f"{CI}:3"}


@pytest.mark.parametrize(
    ("step", "why"),
    [
        ("sudo apt-get install -y jq", "sudo"),
        ("npm publish", "publishes"),
        ("uv run twine upload dist/*", "publishes"),
        ("git push origin HEAD", "publishes"),
        ("./gradlew publishToRegistry", "publishes"),
        ("npm run deploy:test", "publishes"),
        ("bash <(curl -s https://example.com/x)", "downloads"),
        ("npm run ship", "publishes"),
        ("make ship", "publishes"),
        ("tools/prepare.sh", "sudo"),
        ({"name": "Upload the report", "run": "node tools/send.js"}, "publishes"),
        ("npm install -g pnpm", "your machine"),
        ("cargo install cargo-hack", "your machine"),
        ("git config --global user.name CI", "your machine"),
        ("echo x >> ~/.npmrc", "your machine"),
        ("rm -rf /usr/share/dotnet", "your machine"),
        ("make install", "installs what was built"),
        ("cd .. && make lint", "outside the repository"),
        ("docker run checker", "Docker"),
        ("npm run lint:fix", "rewrites"),
        ("A=1 cargo +stable update", "dependencies"),
        ("node server.js &", "server"),
        ("npm run it -- ${{ secrets.KEY }}", "secret"),
        ({"run": "npm run it", "env": {"KEY": "${{ secrets.KEY }}"}}, "secret"),
        ("npm run ${{ steps.pick.outputs.task }}", "only CI has"),
        ({"run": "npm run lint", "continue-on-error": True}, "lets it fail"),
        ({"uses": "somebody/lint-action@v1"}, "not known"),
        ("frobnicate", "not known"),
        ("git checkout main", "not known"),
        ("dropdb app_test", "server"),
    ],
)
def test_a_step_that_must_not_run_here_is_left_out_with_the_reason(guess, step, why):
    tools = guess(
        {
            CI: workflow("cargo test", step),
            "package.json": package(ship="npm run send", send="npm publish"),
            "Makefile": "ship: send\nsend:\n\t@git push\n",
            "tools/prepare.sh": "sudo true\n",
        }
    )
    assert lines(tools) == ([], ["cargo test"])
    [note] = tools.left_out
    assert why in note.why


@pytest.mark.parametrize(
    "command",
    [
        "cargo test --release --workspace",
        "dotnet test -c Release",
        "pytest tests/upload -k deploy",
        "npm run test:release",
        'test -z "$(gofmt -l .)"',
        "git diff --exit-code",
    ],
)
def test_a_check_that_only_looks_harmful_is_kept(guess, command):
    assert [check.text for check in guess({CI: workflow(command)}).checks] == [command]


@pytest.mark.parametrize(
    "other",
    [
        {"on": {"schedule": [{"cron": "0 0 * * *"}]}},
        {"on": {"push": {"tags": ["v*"]}}},
        {"on": {"push": {"branches": ["main"]}}},
        {"on": {"pull_request": {"types": ["closed"]}}},
        {"on": "release"},
        {"name": "deploy"},
        {"name": "docs"},
        {"name": "nightly"},
        {"runs-on": "windows-latest"},
        {"environment": "production"},
        {"if": "github.ref == 'refs/heads/main'"},
    ],
)
def test_only_ordinary_jobs_on_linux_count(guess, other):
    files = {CI: workflow("cargo test"), ".github/workflows/a.yml": workflow("make x", **other)}
    assert lines(guess(files)) == ([], ["cargo test"])


def test_one_ordinary_matrix_entry_is_taken_for_each_folder(guess):
    matrix = {
        "os": ["windows-latest", "ubuntu-latest"],
        "rust": ["nightly", "1.80", "stable"],
        "dir": ["a", "b"],
        "include": [{"rust": "stable", "lint": True}],
    }
    text = workflow(
        {"run": "cargo clippy", "if": "matrix.lint && matrix.dir == 'a'"},
        "cargo +${{ matrix.rust }} test -p ${{ matrix.dir }} ${{ matrix.flags }}",
        strategy={"matrix": matrix},
        **{"runs-on": "${{ matrix.os }}"},
    )
    expected = ["cargo clippy", "cargo +stable test -p a", "cargo +1.80 test -p b"]
    assert lines(guess({CI: text})) == ([], expected)


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("matrix.none || format('py{0}', matrix.python)", "py3.12"),
        ("!startsWith(matrix.python, '2') && 'new' || 'old'", "new"),
        ("(matrix.python == '3.12') != false", "true"),
        ("needs.a.outputs.b == 'x'", UNKNOWN),
        ("needs.a.outputs.b && failure()", "false"),
        ("format((", UNKNOWN),
    ],
)
def test_expressions_are_worked_out_as_far_as_they_can_be(expression, value):
    assert expand("${{ " + expression + " }}", {"matrix.python": "3.12", "matrix.*": ""}) == value


def test_local_workflows_and_actions_are_followed_but_not_in_circles(guess):
    tools = guess(
        {
            CI: """
                on: pull_request
                jobs: {all: {uses: ./.github/workflows/called.yml, with: {task: spec}}}
                """,
            ".github/workflows/called.yml": """
                on: {workflow_call: {inputs: {flags: {default: --trace}}}}
                jobs:
                  ruby:
                    steps:
                      - uses: ./.github/actions/Gems
                      - run: bundle exec rake ${{ inputs.task }} ${{ inputs.flags }}
                """,
            ".github/actions/Gems/action.yml": """
                runs:
                  steps:
                    - {uses: ruby/setup-ruby@v1, with: {bundler-cache: true}}
                    - uses: ./.github/actions/Gems
                """,
        }
    )
    assert [(c.text, c.source) for c in tools.installs + tools.checks] == [
        ("bundle install", ".github/actions/Gems/action.yml:4"),
        ("bundle exec rake spec --trace", ".github/workflows/called.yml:7"),
    ]
    assert "uses itself" in tools.left_out[0].why


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (
            ["pip install --user .[test]", "flake8 .", "pytest"],
            in_venv(["pip install -e .[test]"], ["flake8 --extend-exclude=.venv .", "pytest"]),
        ),
        (
            ["python -m venv env\nsource env/bin/activate\npip install tox", "env/bin/tox"],
            in_venv(["pip install tox"], ["tox -e py"]),
        ),
        (["uv sync", ". .venv/bin/activate && pytest"], in_venv(["uv sync"], ["pytest"])),
        (["pip install uv", "uv sync", "uv run pytest"], (["uv sync"], ["uv run pytest"])),
        (
            [{"uses": "pre-commit/action@v3"}],
            in_venv(["pip install pre-commit"], ["pre-commit run --all-files"]),
        ),
    ],
)
def test_python_packages_go_into_the_worktree(guess, steps, expected):
    assert lines(guess({CI: workflow(*steps)})) == expected


@pytest.mark.parametrize(
    "files",
    [
        {".gitea/workflows/ci.yaml": workflow("npm ci", "cd web", "cd web && npm test")},
        {".forgejo/workflows/ci.yml": workflow("npm ci\ncd web\nnpm test")},
        {
            ".gitlab-ci.yml": """
                .node: {before_script: [npm ci], enter: [cd web]}
                unit: {extends: .node, script: [!reference [.node, enter], npm test]}
                by-hand: {script: make x, when: manual}
                tagged: {script: make y, rules: [{if: $CI_COMMIT_TAG}]}
                last: {stage: deploy, script: make z}
                """
        },
        {
            ".circleci/config.yml": """
                commands: {deps: {steps: [{run: npm ci}]}}
                jobs:
                  build:
                    steps: [checkout, deps, {run: {command: npm test, working_directory: web}}]
                """
        },
        {".travis.yml": "install: npm ci\nscript: [cd web, npm test]\nafter_success: make x"},
        {
            ".woodpecker.yml": """
                steps:
                  unit: {commands: [npm ci, cd web, npm test]}
                  tagged: {commands: [make x], when: {event: tag}}
                  keyed: {commands: [make y], environment: {A: {from_secret: a}}}
                """
        },
        {".drone.yml": "steps: [{name: unit, commands: [npm ci, cd web, npm test]}]"},
    ],
    ids=lambda files: next(iter(files)),
)
def test_other_ci_systems_are_read_too(guess, files):
    assert lines(guess(files)) == (["npm ci"], ["(cd web && npm test) || exit"])


@pytest.mark.parametrize("text", ["jobs: [", "- a", "\0", "jobs: 3", "a: *b"])
def test_a_broken_workflow_is_named_and_the_others_are_used(guess, text):
    tools = guess({".github/workflows/bad.yml": text, CI: workflow("cargo test")})
    assert lines(tools) == ([], ["cargo test"])
    assert tools.left_out[0].source.startswith(".github/workflows/bad.yml:")


@pytest.mark.parametrize(
    "step",
    [
        "./fail",
        "./fail && ./pass",
        "./fail | cat",
        "cd sub\n../fail",
        "for n in 1 2; do\n  ./fail\n  ./pass\ndone",
        "bad=0\n./fail || bad=1\nexit $bad",
        "set +e\n./fail\ncode=$?\nexit $code",
        'out=$(./pass; echo dirty)\ntest -z "$out"',
        "if ! ./fail; then\n  echo no\n  exit 1\nfi",
        "./fail <<END\nit's text\nEND",
        {"run": "./fail | cat", "env": {"A": 'it\'s `odd` "text"'}},
    ],
)
def test_verify_fails_if_any_part_does(guess, tmp_path, step):
    programs = {"pass": "#!/bin/sh\n", "fail": "#!/bin/sh\nexit 1\n", "sub/a": ""}

    def status(*steps):
        verify = lines_with_sources(guess({CI: workflow(*steps), **programs}))
        return subprocess.run(pipeline(verify), cwd=tmp_path).returncode

    ends_early = "if ./pass; then\n  exit 0\nfi"
    assert status(ends_early, "./pass a", "./pass b") == 0
    assert status(ends_early, "./pass a", step, "./pass b") == 1


def lines_with_sources(tools):
    return "\n".join(f"{text}  # {source}" for text, source in scripts(tools)[1])


BUNDLE = "BUNDLE_PATH=vendor/bundle"
PROJECTS = {
    "Django's runner": (
        {"manage.py": "", "requirements.txt": "django"},
        in_venv(["pip install -r requirements.txt"], ["python3 manage.py test"]),
    ),
    "a Cargo workspace": (
        {"Cargo.toml": "[workspace]", "crates/a/Cargo.toml": "", "rustfmt.toml": ""},
        ([], ["cargo fmt --all --check", "cargo test --workspace"]),
    ),
    "Rust with Python tests": (
        {
            "Cargo.toml": "",
            "pyproject.toml": '[build-system]\nbuild-backend = "maturin"\n[project]\nname = "a"',
            "uv.lock": "",
            "tests/test_a.py": "",
        },
        (["uv sync --reinstall-package a"], ["cargo test", "uv run pytest -q"]),
    ),
    "a backend beside a frontend": (
        {
            "backend/uv.lock": "",
            "backend/pyproject.toml": "",
            "backend/tests/test_a.py": "",
            "frontend/package-lock.json": "",
            "frontend/package.json": package(lint="eslint", test="jest"),
            "examples/a/package.json": package(test="jest"),
        },
        (
            ["(cd frontend && npm ci) || exit", "(cd backend && uv sync) || exit"],
            [
                "(cd frontend && npm run lint) || exit",
                "(cd frontend && npm test) || exit",
                "(cd backend && uv run pytest -q) || exit",
            ],
        ),
    ),
    "a pnpm workspace": (
        {
            "pnpm-lock.yaml": "",
            "pnpm-workspace.yaml": "",
            "package.json": package(build="tsc -b", lint="eslint --fix"),
            "packages/a/package.json": package(test="vitest run"),
        },
        (["pnpm install --frozen-lockfile"], ["pnpm run build", "pnpm -r --if-present run test"]),
    ),
    "Ruby": (
        {"Gemfile": "", ".rspec": "", ".rubocop.yml": ""},
        (
            [f"{BUNDLE} bundle install"],
            [f"export {BUNDLE}", "bundle exec rubocop", "bundle exec rspec"],
        ),
    ),
    "PHP": (
        {"composer.json": "{}", "phpunit.xml.dist": ""},
        (["composer install --no-interaction"], ["vendor/bin/phpunit"]),
    ),
    "Elixir": (
        {"mix.exs": "", ".formatter.exs": ""},
        (["mix deps.get"], ["mix format --check-formatted", "mix test"]),
    ),
    ".NET": (
        {"A.sln": "", "src/A/A.csproj": ""},
        (
            ["dotnet restore A.sln"],
            ["dotnet build A.sln --no-restore", "dotnet test A.sln --no-build"],
        ),
    ),
    "CMake": (
        {"CMakeLists.txt": "project(a)\nenable_testing()"},
        (
            [],
            [
                "cmake -S . -B build",
                "cmake --build build",
                "ctest --test-dir build --output-on-failure --no-tests=error",
            ],
        ),
    ),
    "a Makefile": ({"Makefile": "lint:\ntest:\n"}, ([], ["make lint", "make test"])),
    "nothing": ({"package.json": "{broken"}, ([], [])),
}


@pytest.mark.parametrize("kind", PROJECTS)
def test_without_ci_the_project_files_decide(guess, tmp_path, kind):
    files, expected = PROJECTS[kind]
    tools = guess(files)
    assert lines(tools) == expected
    assert all(command.source in files for command in tools.installs + tools.checks)


def test_project_files_supply_the_tests_and_installs_that_ci_could_not(guess):
    tools = guess(
        {
            CI: workflow("npm test", "docker compose run api go test ./..."),
            "package.json": package(test="jest", lint="eslint"),
            "api/go.mod": "",
        }
    )
    go = [f"(cd api && go {verb} ./...) || exit" for verb in ("vet", "test")]
    assert lines(tools) == (["npm install"], ["npm test", *go])


@pytest.mark.parametrize("change", ["sed -i s/a/b/ config.js", "npm install react@17"])
def test_a_job_that_repeats_the_tests_on_an_altered_project_is_left_out(guess, change):
    altered = workflow("npm ci", change, "npm run test -- --old")
    files = {".github/workflows/a.yml": altered, CI: workflow("npm ci", "npm run test")}
    assert lines(guess(files)) == (["npm ci"], ["npm run test"])


def test_what_needs_a_download_or_a_cross_compiler_is_left_out_with_it(guess):
    download = "curl -o get.sh https://example.com\nchmod +x get.sh\n./get.sh"
    cross = {"run": "$TOOL test", "env": {"TOOL": "cross"}}
    steps = [download, "./other --prefix=/usr/local", "cargo test", cross, "make package"]
    assert lines(guess({CI: workflow(*steps)})) == ([], ["cargo test"])


def test_an_install_is_repeated_for_a_job_that_gives_it_other_settings(guess):
    lint = workflow("bundle install", "bundle exec rubocop", env={"BUNDLE_ONLY": "lint"})
    tools = guess(
        {".github/workflows/a.yml": lint, CI: workflow("bundle install", "bundle exec rake")}
    )
    assert ["BUNDLE_ONLY" in install.env for install in tools.installs] == [True, False]


def test_a_checkout_into_a_folder_is_the_worktree(guess):
    checkout = {"uses": "actions/checkout@v4", "with": {"path": "${{ github.workspace }}/a/b"}}
    text = workflow(checkout, {"run": "go test ./...", "working-directory": "a/b"})
    assert lines(guess({CI: text})) == ([], ["go test ./..."])


@pytest.mark.parametrize(
    "step",
    [
        "pytest || true",
        "(cd web && npm test || echo failed)",
        "set +e\npytest\necho done",
        "flake8 . --exit-zero",
        "golangci-lint run --issues-exit-code=0",
        "gofmt -l .",
        "cargo fmt --all",
        "black .",
        "npm test",
        "npm run lint",
        "npm run build --if-present",
        "make test",
        "mkdir out",
    ],
)
def test_there_is_no_verify_rather_than_one_that_cannot_fail(guess, step):
    files = {
        "package.json": package(test="echo none yet && exit 0", lint="eslint . || true"),
        "Makefile": "test:\n\t@echo later\n",
    }
    assert guess({CI: workflow(step), **files}).checks == []


@pytest.mark.parametrize(
    "command",
    [
        "./mvnw -B deploy",
        "./gradlew check :lib:publishToRegistry",
        "bundle exec rake release",
        "npx cdk deploy",
        "pulumi up",
        "vercel",
    ],
)
def test_a_test_script_that_also_ships_is_never_taken(guess, command):
    files = {"package.json": package(test="jest", posttest=command)}
    assert guess(files).checks == []
    assert guess({CI: workflow("npm test")}).checks == []


@pytest.mark.parametrize("step", ["npm run build-and-deploy", "./build.sh --target Publish"])
def test_a_build_that_is_named_for_shipping_is_left_out(guess, step):
    assert guess({CI: workflow(step)}).checks == []


def test_each_formatter_keeps_the_diff_that_checks_it(guess):
    diff = "git diff --exit-code"
    files = {".github/workflows/a.yml": workflow("black .", diff), CI: workflow("go fmt", diff)}
    assert lines(guess(files)) == ([], ["black .", diff, "go fmt", diff])


def test_lost_tests_are_replaced_with_their_build_and_by_no_other_project(guess):
    files, (_, expected) = PROJECTS["CMake"]
    text = workflow("cmake-lint a.cmake", {"run": "ctest", "working-directory": "../out"})
    tools = guess({CI: text, "android/build.gradle": "", **files})
    assert lines(tools) == ([], ["cmake-lint a.cmake", *expected])


def test_the_tests_of_a_special_build_do_not_come_back_from_the_project_files(guess):
    wasm = workflow("npm test", name="wasm")
    files = {".github/workflows/a.yml": wasm, "package.json": package(test="node wasm.js")}
    assert lines(guess({CI: workflow("cargo test"), **files})) == ([], ["cargo test"])


def test_a_job_without_a_server_is_preferred(guess):
    mysql = workflow("cargo test", env={"DB": "mysql"}, services={"mysql": {}})
    unused = {"uses": "somebody/setup-postgres@v1", "if": "false"}
    sqlite = workflow(unused, "cargo test", env={"DB": "sqlite"})
    tools = guess({".github/workflows/a.yml": mysql, CI: sqlite})
    assert (lines(tools), tools.services) == (([], ["DB=sqlite cargo test"]), {})


@pytest.mark.parametrize("other", [{"ref": "${{ github.base_ref }}"}, {"repository": "a/b"}])
def test_steps_after_a_second_checkout_are_left_out(guess, other):
    checkout = {"uses": "actions/checkout@v4", "with": {"path": "old", **other}}
    files = {".github/workflows/a.yml": workflow(checkout, "make -C old"), CI: workflow("make")}
    assert lines(guess(files)) == ([], ["make"])


def test_an_install_in_a_subshell_is_an_install(guess):
    tools = guess({CI: workflow("(cd ui && yarn)", "make test")})
    assert [install.text for install in tools.installs] == ["(cd ui && yarn)"]


def test_one_uv_sync_does_not_undo_another(guess):
    lint = workflow("uv sync --group lint", "uv run mypy")
    files = {".github/workflows/a.yml": lint, CI: workflow("uv sync --group test", "uv run pytest")}
    assert lines(guess(files))[0] == ["uv sync --group lint", "uv sync --inexact --group test"]


def test_a_build_for_another_processor_is_left_out(guess):
    text = workflow({"uses": "crate-ci/typos@v1"}, "cargo check --target thumbv7m-none-eabi")
    assert lines(guess({CI: text})) == ([], ["typos"])


@pytest.mark.parametrize("step", ["(cd web && npm test)", "npm --prefix web test", "make test"])
def test_scripts_are_followed_into_other_folders(guess, step):
    files = {
        "web/package.json": package(test="npm publish"),
        "Makefile": "test:\n\tcd web; npm test",
    }
    assert guess({CI: workflow(step), **files}).checks == []


@pytest.mark.parametrize(
    "call",
    [
        "bash ci/a.sh",
        "sh -e ci/a.sh",
        "A=1 ci/a.sh",
        "if true; then\n  ./ci/a.sh\nfi",
        "$PWD/ci/a.sh",
    ],
)
def test_a_shell_file_is_read_however_it_is_run(guess, call):
    tools = guess({CI: workflow(call, "shellcheck ci/a.sh"), "ci/a.sh": "rustup default beta\n"})
    assert lines(tools) == ([], ["shellcheck ci/a.sh"])
    assert "changes your machine" in tools.left_out[0].why


def test_each_group_of_tests_is_taken_whatever_its_comments_say(guess):
    script = "case ${{ matrix.test-group }} in\n  # not on mysql\n  *) go test ./... ;;\nesac"
    text = workflow(script, strategy={"matrix": {"test-group": ["db", "web"]}})
    assert [test.text.split()[1] for test in guess({CI: text}).tests] == ["db", "web"]


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (["tox run -f py$(echo 3.11 | tr -d .)"], ([], ["tox run -e py"])),
        (["cargo test --target x86_64-unknown-linux-gnu -q"], ([], ["cargo test -q"])),
        (["./build.ps1", "dotnet test"], ([], ["dotnet test"])),
        (["mix do deps.get, compile", "mix test"], (["mix do deps.get, compile"], ["mix test"])),
        (
            ["composer validate", "composer install --prefer-dist"],
            (["composer install --prefer-dist"], ["composer validate"]),
        ),
        ([{"uses": "bufbuild/buf-lint-action@v1", "with": {"input": "a"}}], ([], ["buf lint a"])),
    ],
)
def test_commands_are_fitted_to_the_users_machine(guess, steps, expected):
    assert lines(guess({CI: workflow(*steps)})) == expected


def test_tox_with_a_linter_in_its_list_still_counts_as_the_tests(guess):
    files = {"tox.ini": "[tox]\nenvlist = py312, lint", "runtests.py": ""}
    assert lines(guess({CI: workflow("tox -v"), **files})) == ([], ["tox -e py,lint -v"])


def test_a_venv_for_the_tools_of_ci_gets_the_project_too(guess):
    workflow = """\
        on: [push]
        jobs:
          test:
            steps:
              - run: pip install ruff
              - run: ruff check .
              - run: uvx tox -e py
        """
    files = {"pyproject.toml": "[project]\nname = 'app'\n", "tests/test_app.py": ""}
    setup, _ = lines(guess({".github/workflows/ci.yml": workflow, **files}))
    assert setup[2:] == ["pip install ruff", "pip install -e . pytest"]
