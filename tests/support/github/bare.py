"""The real bare repository behind the server."""

import os
import re
import subprocess
import tempfile

from tests.support.github.wire import Answer

# Branch protection and the Workflows permission are enforced where GitHub enforces them.
PRE_RECEIVE = """#!/bin/sh
[ -z "$REFUSE" ] || { echo "$REFUSE"; exit 1; }
while read old new ref; do
  case " $QUEUED " in *" $ref "*)
    echo "error: GH006: Protected branch update failed for $ref."
    echo "- Its pull request has been added to a merge queue. Branches that"
    echo "  are queued for merging cannot be updated."; exit 1;;
  esac
  case " $PROTECTED " in *" $ref "*)
    echo "error: GH006: Protected branch update failed for $ref."; exit 1;;
  esac
  if [ -n "$NO_WORKFLOWS" ] && git rev-list "$new" --not --all -- .github/workflows | read _; then
    echo "no workflows on $ref "; exit 1
  fi
  [ -z "$RULES" ] || echo "$old $new $ref" | "$PYTHON" -I -S "$HOOK" || exit 1
done
"""


class Conflict(Exception):
    pass


class Bare:
    def __init__(self, path):
        self.path = path
        self._environment = {
            "PATH": os.environ["PATH"],
            "GIT_CONFIG_NOSYSTEM": "1",
            **{f"GIT_{who}_NAME": "GitHub" for who in ("AUTHOR", "COMMITTER")},
            **{f"GIT_{who}_EMAIL": "noreply@example.com" for who in ("AUTHOR", "COMMITTER")},
        }
        (path / "hooks").mkdir(parents=True)
        self.git("init", "--quiet", "--bare", "--template=", "--initial-branch=main")
        with (path / "config").open("a") as config:  # refs stay loose, for `branches`
            config.write("[receive]\n\tautogc = false\n")
        (path / "hooks/pre-receive").write_text(PRE_RECEIVE)
        (path / "hooks/pre-receive").chmod(0o755)

    def _run(self, *args, stdin=b"", env=None):
        return subprocess.run(
            ["git", *args],
            cwd=self.path,
            input=stdin,
            capture_output=True,
            env=self._environment | (env or {}),
        )

    def git(self, *args, stdin="", env=None):
        ran = self._run(*args, stdin=stdin.encode(), env=env)
        assert ran.returncode == 0, ran.stderr
        return ran.stdout.decode().strip()

    def branches(self):
        """Read without git, since every request asks."""
        heads, tips = f"{self.path}/refs/heads", {}
        for folder, _, names in os.walk(heads):
            for name in names:
                if not name.endswith(".lock"):
                    with open(f"{folder}/{name}", "rb", buffering=0) as ref:
                        tips[f"{folder}/{name}"[len(heads) + 1 :]] = ref.read(40).decode()
        return tips

    def move(self, branch, commit):
        self.git("update-ref", f"refs/heads/{branch}", commit)

    def advance(self, branch, old, new):
        """False if it is no longer at `old`: a test may write to the repository itself."""
        return self._run("update-ref", f"refs/heads/{branch}", new, old).returncode == 0

    def holds(self, commit, ancestor):
        return self._run("merge-base", "--is-ancestor", ancestor, commit).returncode == 0

    def commit(self, tree, *parents, message, env=None):
        options = [word for parent in parents for word in ("-p", parent)]
        return self.git("commit-tree", tree, *options, stdin=message, env=env)

    def change(self, parent, files, message):
        """A new commit that writes these files on top of `parent`, which may be None."""
        with tempfile.TemporaryDirectory() as folder:
            index = {"GIT_INDEX_FILE": f"{folder}/index"}
            if parent:
                self.git("read-tree", parent, env=index)
            for name, text in files.items():
                blob = self.git("hash-object", "-w", "--stdin", stdin=text)
                mode = "100755" if text.startswith("#!") else "100644"
                self.git("update-index", "--add", "--cacheinfo", mode, blob, name, env=index)
            tree = self.git("write-tree", env=index)
        return self.commit(tree, *filter(None, [parent]), message=message)

    def merged_tree(self, base, head):
        ran = self._run("merge-tree", "--write-tree", base, head)
        if ran.returncode:
            raise Conflict
        return ran.stdout.decode().strip()

    def land(self, base, head, method, message):
        """The new tip of the base, after a merge by one of the three methods."""
        if method != "rebase":
            parents = (base, head) if method == "merge" else (base,)
            return self.commit(self.merged_tree(base, head), *parents, message=message)
        for commit in self.git("rev-list", "--reverse", "--no-merges", f"{base}..{head}").split():
            stand_in = self.commit(f"{base}^{{tree}}", f"{commit}^", message="as cherry-pick sees")
            message = self.git("log", "-1", "--format=%B", commit)
            author = self.git("log", "-1", "--format=%an%n%ae%n%aI", commit).split("\n")
            env = dict(
                zip(("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE"), author, strict=True)
            )
            base = self.commit(self.merged_tree(stand_in, commit), base, message=message, env=env)
        return base

    def serve(self, request, rest, hook_environment):
        """Git's smart HTTP protocol, by `git http-backend`."""
        environment = {
            "GIT_PROJECT_ROOT": str(self.path),
            "GIT_HTTP_EXPORT_ALL": "1",
            "PATH_INFO": rest,
            "REMOTE_USER": request.token.login,
            "REQUEST_METHOD": request.method,
            "QUERY_STRING": "&".join(f"{key}={value}" for key, value in request.query.items()),
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": request.headers.get("Content-Encoding", ""),
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
        }
        ran = self._run("http-backend", stdin=request.data, env=environment | hook_environment)
        head, _, body = ran.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return Answer(int(headers.pop("Status", "200")[:3]), _reworded(body), headers)


def _reworded(report):
    """GitHub gives this one refusal as the ref's own verdict, which no hook can do."""
    if not (refused := re.search(rb"no workflows on (\S+)", report)):
        return report
    reason = b"refusing to allow a Personal Access Token to create or update workflow"
    verdict = _packet(b"ng %s %s without `workflow` scope\n" % (refused[1], reason))
    return _packet(b"\x01" + _packet(b"unpack ok\n") + verdict + b"0000") + b"0000"


def _packet(data):
    return b"%04x%s" % (len(data) + 4, data)
