"""The periods in which a live search saw nothing, or had only one of its cameras."""

from datetime import datetime

from warmtrace.results.formatting import format_media_time
from warmtrace.results.live_status import delete_live_status, read_live_statuses
from warmtrace.storage.database import Database
from warmtrace.storage.outages import Outage, list_outages, save_outage

_CAUSES = {
    "camera_lost": "the {camera} camera was lost",
    "stream_lost": "the stream was lost",
    "stalled": "the search was stuck",
    "search_dead": "the search had stopped unexpectedly",
}


def record_dead_searches(db: Database, restarted_at: float | None = None) -> None:
    """Replace each expired heartbeat file by an outage, which ends at `restarted_at`."""
    for outage in _list_dead_searches(db):
        with db.write_transaction():
            save_outage(db, outage._replace(ended_at=restarted_at))
        delete_live_status(db.directory, outage.session)


def describe_outages(db: Database) -> list[str]:
    """Return one sentence for each outage, oldest first, in the local time zone."""
    outages = [*list_outages(db), *_list_dead_searches(db)]
    return [_describe_outage(outage) for outage in sorted(outages, key=lambda o: o.started_at)]


def _list_dead_searches(db: Database) -> list[Outage]:
    return [
        Outage(status.session, status.since, None, status.state, None)
        for status in read_live_statuses(db.directory)
        if status.state == "search_dead"
    ]


def _describe_outage(outage: Outage) -> str:
    start = datetime.fromtimestamp(outage.started_at).astimezone()
    period = f"from {start:%Y-%m-%d %H:%M:%S %Z}"
    if outage.ended_at is not None:
        duration = format_media_time(outage.ended_at - outage.started_at)
        period += f" to {datetime.fromtimestamp(outage.ended_at):%H:%M:%S} ({duration})"
    effect = "only the other was searched" if outage.camera else "nothing was searched"
    return f"{period} {_CAUSES[outage.kind].format(camera=outage.camera)}: {effect}"
