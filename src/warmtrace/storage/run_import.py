"""Copying a run from a worker's database into the main one."""

import json

from warmtrace.storage.database import Database
from warmtrace.storage.keys import get_key_range, get_track_number, make_track_key


def copy_run(source: Database, source_run_id: int, target: Database, recording_id: int) -> None:
    """Copy inside a transaction on `target`. Tracks arrive unclustered, as from a recorder."""
    query = "SELECT state, frames, saved_at, facts, is_matched FROM runs WHERE id = ?"
    run_id = target.insert_row(
        """INSERT INTO runs (recording, state, frames, saved_at, facts, is_matched)
           VALUES (?, ?, ?, ?, ?, ?)""",
        recording_id,
        *source.execute(query, (source_run_id,)).fetchone(),
    )

    def convert_key(track: int) -> int:
        return make_track_key(run_id, get_track_number(track))

    def convert_boxes(text: str) -> str:
        return json.dumps([[convert_key(track), *box] for track, *box in json.loads(text)])

    converters = {
        "id": convert_key,
        "track": convert_key,
        "run": lambda _: run_id,
        "person": lambda _: None,
        "changed": lambda _: 1,
        "boxes": convert_boxes,
    }
    # Every table with a `run` or `track` column. In creation order, parents precede children.
    query = """SELECT tables.name, max(columns.name = 'run')
               FROM sqlite_master AS tables, pragma_table_info(tables.name) AS columns
               WHERE tables.type = 'table' AND columns.name IN ('run', 'track')
               GROUP BY tables.name ORDER BY tables.rowid"""
    for table, has_run_column in source.execute(query).fetchall():
        if has_run_column:
            rows = source.execute(f"SELECT * FROM {table} WHERE run = ?", (source_run_id,))
        else:
            query = f"SELECT * FROM {table} WHERE track BETWEEN ? AND ?"
            rows = source.execute(query, get_key_range(source_run_id))
        columns = [column[0] for column in rows.description]
        target.executemany(
            f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})",
            (
                [
                    converters[column](value) if column in converters else value
                    for column, value in zip(columns, row, strict=True)
                ]
                for row in rows
            ),
        )
