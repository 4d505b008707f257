"""What one command of a CI script is for, or why it must not run on the user's machine."""

import re

from autopilot.config.toolchain.model import Kind
from autopilot.config.toolchain.shell import statements, unquoted, words


def _command(pattern: str) -> re.Pattern[str]:
    """Matches from the start of a word, which `--no-deploy` and `tests/deploy` are not."""
    return re.compile(rf"(?<![\w./:=-])(?:{pattern})(?![\w/=-]|\.\w)", re.M)


_ARGS = r"(?: [^\n;&|]*)?"
PUBLISHES = "it publishes, deploys or uploads"
_CHANGES_MACHINE = "it changes your machine"
INSTALLS_THE_BUILD = "it installs what was built"
REWRITES_FILES = "it rewrites files"
CROSS_COMPILES = "it builds for another system"
CHANGES_DEPENDENCIES = "it changes the dependencies"

# These are looked for in the scripts that a command runs too.
_HARMS = {
    "it uses sudo": _command(r"sudo|doas"),
    PUBLISHES: _command(
        rf"(?:git|docker|podman|gem|nuget|helm|buildx){_ARGS} (?:--)?push|git commit|git tag \w+"
        r"|(?:npm|pnpm|yarn|bun|cargo|poetry|uv|hatch|flit|pdm|maturin|lerna|changeset|jsr|vsce)"
        rf"{_ARGS} publish|twine upload|hex\.publish|semantic-release"
        r"|goreleaser(?! check)|release-it|gh-pages|gh-deploy|gh (?:release|pr|api|issue|auth)"
        r"|(?<!mix )(?:codecov|coveralls|php-coveralls|goveralls|cc-test-reporter)"
        r"|sonar-scanner|chromatic"
        r"|coveralls[.:](?:github|post|report)|sonar:sonar|scp|ssh|kubectl|ansible-playbook"
        r"|(?:aws|gcloud|gsutil|az|vercel|netlify|flyctl|heroku|firebase|wrangler) [a-z-]\S*"
        r"|(?:mvnw?|gradlew?|sbt|rake|cap|cdk|serverless|sls|sam|fly|kamal|pub|setup\.py)"
        rf"{_ARGS} (?:\S*:)?(?:deploy|publish(?:[A-Z]\w*)?|release(?::\w+)?|upload)"
        rf"|pulumi up|helm (?:upgrade|install)|(?:vercel|surge)$"
        rf"|terraform (?:apply|destroy)|rsync{_ARGS} \S+:\S*"
        rf"|curl{_ARGS} (?:-[TFd]|--upload-file|--data\S*|-X ?(?:POST|PUT|DELETE))"
    ),
    _CHANGES_MACHINE: _command(
        rf"(?:apt|apt-get|apk|yum|dnf|brew|choco|snap|conda|mamba){_ARGS} (?:install|add|update)"
        rf"|(?:npm|pnpm|bun|dotnet tool){_ARGS} (?:-g|--global|--location=global)"
        r"|(?:yarn|composer) global"
        r"|(?:go|cargo|gem|pipx|uv tool|uv python|cpanm|nvm|pyenv) b?install"
        r"|gem update|corepack (?:enable|prepare|install)|rustup (?!run|show|--version)\w+"
        rf"|(?:git|bundle) config{_ARGS} --(?:global|system)|(?:npm|pnpm|yarn) (?:config set|link)"
        r"|poetry (?:config|self)|(?:local\.hex|local\.rebar|archive\.install)|systemctl"
        r"|playwright install(?:-deps)?|dotnet (?:workload|nuget)|pre-commit install"
        r"|(?:curl|wget) [^\n]*\| *(?:ba|z)?sh"
    ),
    "it needs Docker": _command(r"(?:docker|podman|docker-compose) [a-z-]\S*"),
}
_SHIPS = re.compile(r"(?<![a-z])([Dd]eploy|[Pp]ublish|release|upload|[Pp]ush)(?![a-z])")
_ONLY_NAMED_SO = re.compile(r"(\./)?(test|spec|check|lint|build)(?!.*(deploy|publish)(\.sh)?$)|.*=")
_UNWANTED = {
    INSTALLS_THE_BUILD: re.compile(r"cmake.* (--install|--target install)|(ninja|meson).* install"),
    CHANGES_DEPENDENCIES: re.compile(
        r"(?m)^\s*(composer (require|remove|config)"
        r"|(yarn|pnpm|bun|poetry|uv|bundle|cargo) (add|remove)"
        r"|(\w+=\S* )*cargo (\+\S+ )?update"
        r"|go get (?!.*\./\.\.\.)|npm (i|install) (-\S+ )*[@\w])"
    ),
    REWRITES_FILES: re.compile(r"\bsed (-\S+ )*-i|--fix\b(?!-)|--write\b|[:_-]fix\b|run fix\b"),
    "it downloads or calls a server": _command(
        r"curl|wget|git clone|psql|mysql(?:admin)?|(?:create|drop)(?:db|user)|redis-cli|mongosh"
    ),
    "it starts a server": re.compile(r"(?<![&>|])&(?![&>\d])|^(nohup|service) "),
    "it compares with a branch that CI fetches": re.compile(r"\borigin/|commitlint"),
    CROSS_COMPILES: re.compile(r"^cross |^cargo .*--target[= ]"),
    "it is not a shell script": re.compile(r"\.(ps1|cmd|bat)( |$)"),
    "it measures speed": re.compile(r"\bbench(marks?)?(?![\w=-])"),
}
_OUTSIDE = re.compile(r"""(?:^|[\s>])["']?(~|\$\{?HOME\b|/(?!dev/|tmp\b)\w)""")

_NOISE = re.compile(
    r"(echo|printf|ls|cat|pwd|env|printenv|which|whoami|uname|date|sleep|set|shopt|df|du|tree|true"
    r"|nproc|head|tail|ulimit|unset|:|exit|s?ccache|git (status|log|show|fetch|submodule)"
    r"|(python3? -m |uv )?(pip3?|npm|uv|poetry|composer|go|yarn|pnpm)"
    r" (list|ls|freeze|show|env|cache|store|tree)"
    r"|(\S+ ){1,3}(--?version|version|--info|-VV?|-vV)$|(node|npm|php|ruby|yarn|pnpm) -v$"
    r")( |$)"
)
MAKES_A_VENV = re.compile(
    r"(python[\d.]* -m venv|virtualenv|uv venv)\b|(source|\.) \S*activate$"
    r"|echo .*env/bin.*GITHUB_PATH"
)
PIP_INSTALL = re.compile(r"(?:python[\d.]* -I?m |uv )?pip[\d.]* install\b")
_INSTALL = re.compile(
    r"(npm|pnpm|yarn|bun|deno)( (--(prefix|dir|cwd|filter)|-C) \S+| -\S+)* (ci|i|install)( |$)"
    r"|yarn( --(?!cwd)\S+)*$|bundle( --\S+)*$|uv sync|dotnet (tool )?restore|go (mod download|get)"
    r"|(poetry|pdm|pipenv|bundle|composer)( -\S+)* (install|sync|update)"
    r"|mix (do )?deps\.(get|compile)|cargo fetch|(dart|flutter) pub get|swift package resolve"
    r"|bundle config|(\S+ )*maturin develop"
)
_INSTALL_WORD = re.compile(r"(install|setup|bootstrap|deps|dependencies|init|develop)\b")
# Of a loop, an `if` or a whole script.
_PARTS = re.compile(r"[\n;]|&&|^\(|\)$|(?<!mix )\b(?:if|then|else|do)\s")
_STRONGEST_FIRST: tuple[Kind, ...] = ("test", "check", "install", "prepare")
_FILE_TOOLS = ("cp", "mv", "mkdir", "touch", "chmod", "ln", "rm", "sed")
_TOOLS = re.compile(
    r"npm|npx|pnpm|yarn|bunx?|deno|node|turbo|nx|tsc|prettier|biome|python[\d.]*|uvx?|poetry|pdm"
    r"|pipenv|pipx|hatch|ruff|black|isort|flake8|mypy|pyright|bandit|codespell|coverage|pre-commit"
    r"|prek|django-admin|cargo|go|gofmt|bundle|rake|rails|ruby|rubocop|composer|php\S*|mix|rebar3"
    r"|dotnet|cmake|meson|ninja|make|just|task|bazel|mvn|gradle|sbt|lein|clojure|swift|dart|flutter"
    r"|zig|stack|cabal|dune|bash|sh|xvfb-run|autoreconf|clang-\S+|terraform|mise|typos|buf"
    r"|\S*(lint|check)\S*|[^/~].*/.*"
)
_CHECK = re.compile(
    r"lint|check(?!out)|fmt|format|clippy|\bvet\b|mypy|ruff|phpstan|phpcs|rubocop|credo"
    r"|git diff.*--(exit-code|quiet)|\bexit [1-9$]"
)
_FORGIVEN = re.compile(
    r"\|\| *(true|:|exit 0|echo [^;]*)\)?$|--exit-zero|exit-code[= ]0"
    r"|(?s:set \+e(?!.*(set -e|exit [\"$1-9])))"
)
# These end well whatever they find. A `git diff --exit-code` after them is the check.
_FORMATS = re.compile(
    r"(?!.*(check|--dry|--set-exit|--verify|\| *(?!xargs )\w))"
    r"(.* xargs |(uv|poetry) run |python3? -m )?"
    r"(gofmt|goimports|(go|cargo|terraform) fmt|(ruff|mix|dotnet) format|black|isort"
    r"|\S+-format\S* -i)( |$)"
)
_RUNS_ONE_SCRIPT = re.compile(
    r"(npm|pnpm|yarn|bun|composer|make|just)( run)? \w[\w:.-]*(?P<optional> --if-present)?"
)
_TEST = re.compile(
    r"(?<![\w/.=-])(\w*tests?|rspec|phpunit|pest|jest|mocha|ava|coverage run|spec|bats|llvm-cov"
    r"|tarpaulin|coveralls)\b(?!/)|\S/(run_?-?)?(tests?|rspec|phpunit|pest)(?![\w/])"
    r"|(tox|nox|rake)( run)?( -\S*)*$|tox.* -e ?py|(make|just) \S*test"
    r"|(make|just|run|composer|pnpm|yarn) (ci|all)$|(make|just) check$"
    r"|mvnw?\b.* (verify|package|install)|gradlew?\b.* (build|check)\b"
)
_NOT_A_TEST = re.compile(
    r"(^| )(flake8|black|isort|mypy|ruff|[^ ,]*lint|prettier|clippy) |skipTests|-x test|^\s*test "
)


def harm(text: str) -> str | None:
    """Why a command, or a script of the repository, must never be copied."""
    code = re.sub(r"(?m)^\s*@?(#|(echo|printf) [^|;&\n]*$).*", "", text)
    code = re.sub(rf"{PIP_INSTALL.pattern}[^\n;&|]*", "", code)  # a package may be called codecov
    code = re.sub(r"(?<![\w./-])(?:\./)?((?:vendor|node_modules|/usr)/\.?bin/)?", "", code)
    return next((why for why, pattern in _HARMS.items() if pattern.search(code)), None)


def why_left_out(statement: str) -> str | None:
    statement = re.sub(r"(?m)^\s*#.*", "", statement)
    if why := harm(statement):
        return why
    program, *arguments = words(statement) or [""]
    # `--release` and `-c Release` choose a build, and `tests/upload` is a test.
    names = re.sub(r"(-c|--\S*config\S*|--profile|--preset|-p|-k) \S+|(?<!\S)-\S+", "", statement)
    tasks = [w for w in words(names) if not _ONLY_NAMED_SO.match(w)]
    if not is_install(statement) and any(_SHIPS.search(task) for task in tasks):
        return PUBLISHES
    writes = program in _FILE_TOOLS or re.search(r"\b(rm|cp|mv|tee|ln) ", statement)
    targets = statement if writes else " ".join(re.findall(r"(?:>+|--prefix=?)\s*(\S+)", statement))
    if _OUTSIDE.search(targets) or (program in _FILE_TOOLS and ".." in arguments):
        return _CHANGES_MACHINE
    if PIP_INSTALL.match(statement):
        return None
    bare = unquoted(statement)
    return next((why for why, pattern in _UNWANTED.items() if pattern.search(bare)), None)


def is_noise(statement: str) -> bool:
    """It only prints, or looks after CI's own machine."""
    acts = re.search(r"(?<![&\d])>|\|", unquoted(statement)) and "GITHUB_" not in statement
    return bool(_NOISE.match(" ".join(words(statement)))) and not acts


def cannot_fail(statement: str, scripts: str) -> bool:
    """Its failure is forgiven, or it runs a script that is absent or only prints."""
    if _FORGIVEN.search(statement):
        return True
    call = _RUNS_ONE_SCRIPT.fullmatch(statement)
    if not call or not (scripts or call["optional"]):
        return False
    idle = r"(echo|printf|true|exit)\b[^|;&>]*"
    return all(_FORGIVEN.search(part) or re.fullmatch(idle, part) for part in statements(scripts))


def is_install(statement: str) -> bool:
    line = " ".join(words(statement))
    return bool(_INSTALL.match(line) or PIP_INSTALL.match(line))


def looks_like_a_check(text: str) -> bool:
    return bool(_CHECK.search(text)) or is_test(text)


def is_test(text: str) -> bool:
    lines = re.split(r"\n|&&", text.replace("latest", ""))
    return any(_TEST.search(line.strip()) and not _NOT_A_TEST.search(line) for line in lines)


def kind_of(statement: str, scripts: str) -> Kind | None:
    """None if it is not recognised. `scripts` is the text of those that it runs."""
    if len(parts := _PARTS.split(unquoted(statement))) > 1:
        kinds = {kind_of(part.strip(), scripts) for part in parts if part.strip()}
        if _CHECK.search(statement) and "install" not in kinds:
            kinds.add("check")
        return next((kind for kind in _STRONGEST_FIRST if kind in kinds), None)
    program, *arguments = words(statement) or [""]
    line = " ".join([program, *arguments])
    if is_install(statement):
        return "install"
    if program == "test":
        return "check"
    if program in _FILE_TOOLS or (program in ("echo", "printf", "cat") and ">" in statement):
        return "prepare"
    if _FORMATS.match(statement):
        return "prepare"
    if is_test(line):
        return "test"
    if scripts and _INSTALL_WORD.search(line) and not _CHECK.search(line):
        return "install"
    if _TOOLS.fullmatch(program) or program in ("tox", "nox") or _CHECK.search(statement):
        return "test" if is_test(scripts) else "check"
    return None
