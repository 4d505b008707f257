"""What is written on a Gitea PR, and who may be listened to."""

import asyncio
from dataclasses import replace
from urllib.parse import quote

from autopilot.core.text import one_line
from autopilot.forges.forge import Feedback
from autopilot.forges.gitea import parsing
from autopilot.forges.gitea.parsing import Json
from autopilot.forges.http import Api
from autopilot.forges.text import as_comment, comment_key

_SUBMITTED = {"APPROVED", "REQUEST_CHANGES", "COMMENT"}  # not drafts, nor requests for a review


class Discussion:
    def __init__(self, api: Api, root: str) -> None:
        self._api = api
        self._root = root
        self._login: str | None = None
        self._writing = asyncio.Lock()

    async def login(self) -> str:
        self._login = self._login or str((await self._api.get("/user"))["login"])
        return self._login

    async def reviews(self, number: int) -> list[Json]:
        return await self._api.pages(f"{self._root}/pulls/{number}/reviews")

    async def feedback(self, number: int) -> list[Feedback]:
        comments = await self._comments(number)
        found = [parsing.comment(one) for one in comments if await self._own_key(one) is None]
        reviews = [one for one in await self.reviews(number) if one["state"] in _SUBMITTED]
        for review in reviews:
            if review["comments_count"]:
                path = f"{self._root}/pulls/{number}/reviews/{review['id']}/comments"
                found += [parsing.inline(note, review) for note in await self._api.get(path)]
            if review["body"] or review["state"] != "COMMENT":
                found.append(parsing.review(review))
        writers = {parsing.login(review) for review in reviews if review["official"]}
        writers |= await self._writers({item.author for item in found} - writers)
        found.sort(key=lambda item: item.at)
        return [replace(item, writer=item.author in writers) for item in found]

    async def _writers(self, logins: set[str]) -> set[str]:
        writers = set()
        for login in logins:
            path = f"{self._root}/collaborators/{quote(login, safe='')}/permission"
            answer = await self._api.request("GET", path, allow=(403, 404))
            if answer.status_code == 403:  # only an administrator may ask about others
                return logins & await self._assignable_writers()
            if answer.is_success and self._api.read(answer)["permission"] not in ("none", "read"):
                writers.add(login)
        return writers

    async def _assignable_writers(self) -> set[str]:
        if await self.belongs_to_organization():
            return {await self.login()}  # teams that only read can be assigned there too
        return {user["login"] for user in await self._api.get(f"{self._root}/assignees")}

    async def belongs_to_organization(self) -> bool:
        teams = await self._api.request("GET", f"{self._root}/teams", allow=(403, 404, 405))
        return teams.status_code != 405

    async def comment(self, number: int, key: str, text: str, *, verbatim: bool = False) -> float:
        body = as_comment(key, text, verbatim=verbatim)
        async with self._writing:
            if not (own := await self._own(number, key)):
                path = f"{self._root}/issues/{number}/comments"
                own = await self._api.write("POST", path, {"body": body})
            elif own["body"] != body:
                path = f"{self._root}/issues/comments/{own['id']}"
                await self._api.write("PATCH", path, {"body": body})
        return parsing.moment(own["created_at"])

    async def reply(self, number: int, to: str, text: str) -> None:
        """In the conversation, since the API can neither answer nor resolve a thread."""
        key = f"reply:{to}"
        if await self._own(number, key):
            return
        if asked := next((item for item in await self.feedback(number) if item.id == to), None):
            place = f" on {one_line(asked.file)}" if asked.file else ""
            text = f"> {asked.author}{place}: {one_line(asked.text)}\n\n{text}"
        await self.comment(number, key, text)

    async def _comments(self, number: int) -> list[Json]:
        # This list alone comes whole, whatever page is asked for.
        return list(await self._api.get(f"{self._root}/issues/{number}/comments"))

    async def _own(self, number: int, key: str) -> Json | None:
        for comment in await self._comments(number):
            if await self._own_key(comment) == key:
                return comment
        return None

    async def _own_key(self, comment: Json) -> str | None:
        key = comment_key(comment["body"])
        return key if key and parsing.login(comment) == await self.login() else None
