-- The periods in which a live search saw nothing, or had only one of its cameras.
CREATE TABLE outages (
    session TEXT NOT NULL,           -- identifies the live search's process
    started_at REAL NOT NULL,        -- Unix time
    ended_at REAL,                   -- NULL while it lasts, or if the search never resumed
    kind TEXT NOT NULL,              -- camera_lost, stream_lost, stalled or search_dead
    camera TEXT,                     -- only for camera_lost
    PRIMARY KEY (session, started_at)
) WITHOUT ROWID;
