"""Text in the shapes that review bots post. The wording is ours, but for their fixed signals."""


def collapsed(title, *parts):
    inside = "\n\n".join(parts)
    return (
        f"<details>\n<summary>{title}</summary><blockquote>\n\n{inside}\n\n</blockquote></details>"
    )


def callout(kind, text):
    return "\n".join(f"> {line}" for line in [f"[!{kind}]", *text.splitlines()])


def rabbit_item(lines, label, title):
    tags = f"_🩺 Stability_ | _{label}_ | _⚡ Quick win_\n\n" if label else ""
    prompt = collapsed("🤖 Prompt", "```\n- Critical: this only restates it\n```")
    return f"`{lines}`: {tags}**{title}**\n\nIt matters.\n\n{prompt}"


def rabbit_review(*items, file="a.txt"):
    """A review's body, with items that are outside the diff."""
    in_file = collapsed(f"{file} ({len(items)})", "\n\n---\n\n".join(items))
    outside = collapsed(f"⚠️ Outside diff range comments ({len(items)})", in_file)
    return f"**Actionable comments posted: 0**\n\n{callout('CAUTION', outside)}\n\n"


def rabbit_range(head):
    return collapsed("📥 Commits", f"Files that differ between {'0' * 40} and {head}.")


def rabbit_clean(head):
    return f"No actionable comments this time. 🎉\n\n{rabbit_range(head)}\n\n{RABBIT_WALKTHROUGH}"


def rabbit_limited(head):
    return callout("WARNING", f"## Review limit reached\nTry later.\n{rabbit_range(head)}")


def codex_table(status, head, opened_at="f" * 40):
    return (
        "## Codex Review Summary\n\n"
        "| Review | Status | Commit | Trigger |\n| --- | --- | --- | --- |\n"
        f"| 🔒 **Security Review** | ✅ **Completed** | `{opened_at[:7]}` | Opened |\n"
        f"| 📝 **Code Review** | {status} just now | `{head[:7]}` | Asked |"
    )


def codex_badge(level, title):
    return f"**<sub><sub>![{level} Badge](https://img.example/{level})</sub></sub>  {title}**"


def greptile_badge(level):
    return f'<a href="#"><img alt="{level}" src="https://img.example/b.svg" align="top"></a>'


def greptile_summary(head, *parts):
    link = f'["Fix abcdef12"](https://forge.example/o/r/commit/{head})'
    score = "<h2>Confidence Score: 3/5</h2>\n\n**[Critical risk]** It touches billing."
    return "\n\n".join([score, *parts, f"<sub>Reviews (2) · Last reviewed commit: {link}</sub>"])


RABBIT_WALKTHROUGH = """## Walkthrough

Major parts of the critical path now obey a rate limit.

| Layer | Summary |
|---|---|
| **High scores** <br> `a.txt` | Adds them |

**Priority:** High

<details><summary><strong>Merge Risk:</strong> <strong>High</strong></summary>It is large.</details>
"""
RABBIT_BUSY = callout("NOTE", "Currently processing new changes, which takes a while.")
RABBIT_ACTION = collapsed("✅ Action performed", "A full review has been asked for.")
RABBIT_THANKS = "`@pilot`, thank you. That is not critical after all, so I take it back. 🐇"
BUGBOT_WRAPPER = "<!-- BUGBOT_REVIEW -->\nBugbot went through this and found 2 potential issues."
GEMINI_SUNSET = callout("CAUTION", "This edition has been sunset, and reviews nothing now.")
