"""Earlier releases named a patch by `git patch-id`, which gives some different patches one name."""

from autopilot.core.state import PATCH_PREFIX, NodeState


def distrust_old_match(record: NodeState) -> None:
    """Renames the patch, so that its gates are passed again, if an old name may have misled.

    It cannot have where the name only ever stood for the present head.
    """
    if record.status == "merged" or not (record.patch and record.head):
        return
    had_other_heads = len(record.equivalent_heads) > 1 or len(record.trees_seen) > 2
    if had_other_heads and not record.patch.startswith(PATCH_PREFIX):
        record.patch = PATCH_PREFIX + record.head
        record.equivalent_heads, record.verdicts = [record.head], []
