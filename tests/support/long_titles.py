"""A saved plan whose ids share their first letters, and whose titles are long and not all Latin."""

from autopilot.core.state import NodeState, State
from autopilot.runs.state_file import state_text
from tests.support.project import PLAN, pr

TITLES = (
    "Move the invoice export to a background job, and tell its owner by mail when it has finished",
    "請求書のエクスポートをバックグラウンドジョブに移し、完了したら所有者にメールで通知する",
    "نقل تصدير الفواتير إلى مهمة في الخلفية وإبلاغ صاحبها بالبريد عند الانتهاء (CSV)!",
)


def save_plan(project, count):
    """Returns the titles by id. The third PR is blocked, and most have merged."""
    ids = [f"billing-migration-{n:03}-export" for n in range(count)]
    titles = {id: TITLES[n % 3] for n, id in enumerate(ids)}
    needs = {id: [ids[n // 3]] if n else [] for n, id in enumerate(ids)}
    project.plan(*(pr(id, title=titles[id], depends_on=needs[id]) for id in ids))
    records = {id: NodeState(title=title) for id, title in titles.items()}
    for id in ids[: count * 2 // 3]:
        records[id].status = "merged"
    records[ids[2]] = NodeState(title=TITLES[2], status="blocked", error="the agent gave up")
    state = State(name="Billing", status="blocked", prs=records)
    project.repo.write({f"{PLAN}/state.json": state_text(state)})
    return titles
