"""A Gitea PR's comments and reviews, and which of their authors have write access."""

from dataclasses import replace
from urllib.parse import quote

from autopilot.core.text import one_line
from autopilot.forges.feedback import Channel, Feedback, ReviewVerdict
from autopilot.forges.hosted import HostedComments, edited_at, written_at
from autopilot.forges.http import Api, ApiJson

_SUBMITTED = {"APPROVED", "REQUEST_CHANGES", "COMMENT"}  # not drafts, nor requests for a review
_VERDICTS: dict[str, ReviewVerdict] = {
    "APPROVED": "approved",
    "REQUEST_CHANGES": "changes_requested",
}
_ACTIONS_USER = -2  # other bots are ordinary users in Gitea's answers


class GiteaComments(HostedComments):
    def __init__(self, api: Api, user_url: str) -> None:
        super().__init__(api)
        self._user_url = user_url
        self._login: str | None = None

    async def login(self) -> str:
        self._login = self._login or str((await self._api.get(self._user_url))["login"])
        return self._login

    async def feedback(self, number: int) -> list[Feedback]:
        found = [
            replace(_feedback("conversation", comment), after_answer=after_answer)
            for comment, after_answer in await self._by_others(await self._conversation(number))
        ]
        path = f"/pulls/{number}/reviews"
        reviews = [one for one in await self._api.pages(path) if one["state"] in _SUBMITTED]
        for review in reviews:
            if review["comments_count"]:
                inline = await self._api.get(f"{path}/{review['id']}/comments")
                found += [_from_inline(comment, review) for comment in inline]
            if review["body"] or review["state"] != "COMMENT":
                found.append(_from_review(review))
        writers = {author_of(review) for review in reviews if review["official"]}
        writers |= await self.writers_among({item.author for item in found} - writers)
        found.sort(key=lambda item: item.at)
        return [
            replace(item, writer=item.author in writers, reply=_is_reply(item, found[:n]))
            for n, item in enumerate(found)
        ]

    async def writers_among(self, logins: set[str]) -> set[str]:
        writers = set()
        for login in logins:
            path = f"/collaborators/{quote(login, safe='')}/permission"
            answer = await self._api.probe(path, 403, 404)
            if answer.status_code == 403:  # only an administrator may ask about others
                return logins & await self._assignable_writers()
            if answer.is_success and self._api.read(answer)["permission"] not in ("none", "read"):
                writers.add(login)
        return writers

    async def _assignable_writers(self) -> set[str]:
        if await self.belongs_to_organization():
            return {await self.login()}  # teams that only read can be assigned there too
        return {user["login"] for user in await self._api.get("/assignees")}

    async def belongs_to_organization(self) -> bool:
        return (await self._api.probe("/teams", 403, 404, 405)).status_code != 405

    async def reply(self, number: int, to: str, text: str, *, resolve: bool) -> None:
        """In the conversation, since the API can neither answer nor resolve a thread."""
        key = f"reply:{to}"
        if await self._find_own(await self._conversation(number), key):
            return
        if asked := next((item for item in await self.feedback(number) if item.id == to), None):
            place = f" on {one_line(asked.file)}" if asked.file else ""
            text = f"> {asked.author}{place}: {one_line(asked.text)}\n\n{text}"
        await self.comment(number, key, text)

    async def _conversation(self, number: int) -> list[ApiJson]:
        # This list alone comes whole, whatever page is asked for.
        return list(await self._api.get(f"/issues/{number}/comments"))

    async def _by_our_account(self, comment: ApiJson) -> bool:
        return author_of(comment) == await self.login()


def author_of(comment: ApiJson) -> str:
    return str((comment.get("user") or {}).get("login", "Ghost"))


def _feedback(channel: Channel, comment: ApiJson) -> Feedback:
    return Feedback(
        id=f"{'comment' if channel == 'conversation' else channel}:{comment['id']}",
        channel=channel,
        author=author_of(comment),
        text=comment["body"],
        at=written_at(comment),
        edited_at=edited_at(comment),
        bot=(comment.get("user") or {}).get("id") == _ACTIONS_USER,
    )


def _is_reply(item: Feedback, earlier: list[Feedback]) -> bool:
    """The API does not say. It is one if its author opened that line and another spoke last."""
    place = (item.commit, item.file, item.line)
    before = [each.author for each in earlier if (each.commit, each.file, each.line) == place]
    return bool(item.file and before) and before[0] == item.author != before[-1]


def _from_review(review: ApiJson) -> Feedback:
    verdict = _VERDICTS.get(review["state"])
    if verdict and review["dismissed"]:
        verdict = "dismissed"
    return replace(_feedback("review", review), commit=review["commit_id"] or None, verdict=verdict)


def _from_inline(comment: ApiJson, review: ApiJson) -> Feedback:
    return replace(
        _feedback("inline", comment),
        commit=review["commit_id"] or None,  # its own `commit_id` is the line's last change
        file=comment["path"],
        line=comment["position"] or comment["original_position"] or None,
        resolved=bool(comment["resolver"]),
    )
