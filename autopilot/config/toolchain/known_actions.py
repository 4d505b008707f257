"""The command that a well-known action stands for."""

import re

_SERVICE = re.compile(r"postgres|mysql|mariadb|redis|mongo|couchdb|elasticsearch|rabbitmq|memcache")


def command_of(action: str, inputs: dict[str, str]) -> str | None:
    """`action` is `owner/name`, in lower case. None if it runs nothing that we know of."""

    def given(name: str, default: str = "") -> str:
        return inputs.get(name) or default

    match action:
        case "ruby/setup-ruby" | "ruby/setup-ruby-pkgs" if given("bundler-cache") == "true":
            return "bundle install"
        case "ramsey/composer-install" | "php-actions/composer":
            return f"composer install --no-interaction {given('composer-options')}"
        case "pnpm/action-setup" if given("run_install", "false") != "false":
            return "pnpm install"
        case "golangci/golangci-lint-action":
            return f"golangci-lint run {given('args')}"
        case "dominikh/staticcheck-action":
            return "staticcheck ./..."
        case "pre-commit/action":
            return f"pip install pre-commit\npre-commit run {given('extra_args', '--all-files')}"
        case "j178/prek-action":
            return f"pip install prek\nprek run {given('extra-args', '--all-files')}"
        case "astral-sh/ruff-action" | "chartboost/ruff-action":
            return f"pip install ruff\nruff {given('args', 'check')} {given('src', '.')}"
        case "psf/black":
            return f"pip install black\nblack {given('options', '--check')} {given('src', '.')}"
        case "bufbuild/buf-lint-action":
            return f"buf lint {given('input')}"
        case "crate-ci/typos":
            return f"typos {given('files')}"
        case "actions-rs/cargo":
            return f"cargo {given('command')} {given('args')}"
        case "actions-rs/clippy-check":
            return f"cargo clippy {given('args')}"
        case "actions-rust-lang/rustfmt":
            return "cargo fmt --all --check"
        case "gradle/gradle-build-action" if given("arguments"):
            return f"./gradlew {given('arguments')}"
        case "nick-fields/retry" | "nick-invision/retry":
            return given("command")
    return None


def service_of(action: str) -> str | None:
    """The server that an action starts."""
    return found[0] if (found := _SERVICE.search(action.partition("/")[2])) else None
