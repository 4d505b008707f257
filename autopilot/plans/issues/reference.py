"""An issue as a person names it: `#12`, or the address of its page."""

import re
from dataclasses import dataclass

# One slash will do after the scheme, since the address may have been read as a path.
_REFERENCE = re.compile(
    r"#(?P<short>\d{1,9})"
    r"|https?:/+(?:www\.)?(?P<place>[^\s?#]+)/(?:issues|pulls?)/(?P<long>\d{1,9})(?:[/?#]\S*)?"
)


@dataclass(frozen=True)
class IssueReference:
    number: int
    place: str | None = None  # its repository's address, without the scheme


def issue_reference(text: str) -> IssueReference | None:
    if not (found := _REFERENCE.fullmatch(text.strip())):
        return None
    return IssueReference(
        int(found["short"] or found["long"]), found["place"] and found["place"].lower()
    )
