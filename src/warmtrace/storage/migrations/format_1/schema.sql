-- Format 1 of search.sqlite. Later releases may add tables, nullable columns and JSON keys without
-- changing the number; they never change what is here. Boxes are left, top, right, bottom in the
-- camera's own pixels, counted from 0. Times are seconds into the recording.

CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL);

CREATE TABLE errors (text TEXT PRIMARY KEY, met_at REAL NOT NULL);  -- Unix time

CREATE TABLE recordings (
    id INTEGER PRIMARY KEY,
    fingerprint TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL UNIQUE,
    inputs TEXT NOT NULL             -- JSON: camera to path or address
);

-- One attempt at a recording. An unfinished one stays until another has got as far.
CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    recording INTEGER NOT NULL REFERENCES recordings,
    state TEXT NOT NULL,             -- begun, stopped, complete or replaced
    frames INTEGER NOT NULL DEFAULT 0,
    saved_at REAL NOT NULL,          -- Unix time
    facts TEXT NOT NULL              -- JSON: live, stills, terrain, warnings, errors, seconds, rig
);

CREATE TABLE people (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    verdict TEXT,                    -- confirmed, rejected or unsure
    note TEXT NOT NULL DEFAULT '',
    touched INTEGER NOT NULL DEFAULT 0,  -- a reviewer has acted on this entry
    merged_into INTEGER
);

CREATE TABLE tracks (
    id INTEGER PRIMARY KEY,          -- run * 2^32 + the method's id; from 2^31 if added in review
    run INTEGER NOT NULL REFERENCES runs,
    person INTEGER REFERENCES people,
    score REAL NOT NULL,
    overlay INTEGER NOT NULL DEFAULT 0,
    seen_by TEXT NOT NULL,           -- JSON: cameras
    spans TEXT NOT NULL,             -- JSON: [first, last] of each unbroken run of sightings
    first_clock TEXT,                -- ISO 8601; without a zone it is the drone's local time
    last_clock TEXT,
    changed INTEGER NOT NULL DEFAULT 1,  -- saves since it was last compared with the others
    ground TEXT                      -- JSON: the summary of its fixes
);
CREATE INDEX tracks_by_run ON tracks (run);
CREATE INDEX tracks_by_person ON tracks (person);

CREATE TABLE boxes (
    run INTEGER NOT NULL,
    camera TEXT NOT NULL,
    frame INTEGER NOT NULL,
    track INTEGER NOT NULL,
    x1 REAL NOT NULL, y1 REAL NOT NULL, x2 REAL NOT NULL, y2 REAL NOT NULL,
    state INTEGER NOT NULL,          -- 0 bridged between sightings, 1 followed, 2 detected
    PRIMARY KEY (run, camera, frame, track)
) WITHOUT ROWID;

-- Whole frames, perhaps reduced, shared by everyone in them.
CREATE TABLE pictures (
    run INTEGER NOT NULL REFERENCES runs,
    camera TEXT NOT NULL,
    frame INTEGER NOT NULL,
    time_s REAL NOT NULL,
    file_name TEXT NOT NULL,
    width INTEGER NOT NULL,          -- before reduction
    height INTEGER NOT NULL,
    small INTEGER NOT NULL,          -- kept only as the context of faint tracks
    pose TEXT,                       -- JSON
    grid TEXT,                       -- JSON: [x, y, longitude, latitude] of points across it
    boxes TEXT NOT NULL,             -- JSON: [track, x1, y1, x2, y2] of everyone in view
    jpeg BLOB NOT NULL,
    PRIMARY KEY (run, camera, frame)
);

-- A track's best view in each camera, at native scale, cut from the frame of one of the pictures.
CREATE TABLE crops (
    track INTEGER NOT NULL REFERENCES tracks ON DELETE CASCADE,
    camera TEXT NOT NULL,
    frame INTEGER NOT NULL,
    box TEXT NOT NULL,               -- JSON
    region TEXT NOT NULL,            -- JSON: the part of the frame that was cut
    quality REAL NOT NULL,           -- 0 if unfit to train on
    jpeg BLOB NOT NULL,
    PRIMARY KEY (track, camera)
);

-- Square pictures of a track in time order, side by side.
CREATE TABLE loops (
    track INTEGER PRIMARY KEY REFERENCES tracks ON DELETE CASCADE,
    jpeg BLOB NOT NULL
);

CREATE TABLE fixes (
    track INTEGER NOT NULL REFERENCES tracks ON DELETE CASCADE,
    time_s REAL NOT NULL,
    fix TEXT NOT NULL,               -- JSON: a position or the reason for none, and the drone's
    PRIMARY KEY (track, time_s)
) WITHOUT ROWID;

-- Where the drone was, and the ground that a searched frame showed.
CREATE TABLE footprints (
    run INTEGER NOT NULL REFERENCES runs,
    camera TEXT NOT NULL,
    time_s REAL NOT NULL,
    latitude REAL NOT NULL,
    longitude REAL NOT NULL,
    outline TEXT,                    -- JSON: [longitude, latitude] points
    well_within_m REAL NOT NULL,     -- ground this near the point under the drone was seen well
    flaw TEXT NOT NULL               -- why the rest was not
);
CREATE INDEX footprints_by_run ON footprints (run, time_s);

-- Tracks that may be one person, but were not shown to be.
CREATE TABLE links (
    a INTEGER NOT NULL REFERENCES tracks ON DELETE CASCADE,
    b INTEGER NOT NULL REFERENCES tracks ON DELETE CASCADE,
    PRIMARY KEY (a, b)
) WITHOUT ROWID;
CREATE INDEX links_by_b ON links (b);

-- What the reviewer did, with what is needed to undo it.
CREATE TABLE actions (
    id INTEGER PRIMARY KEY,
    made_at REAL NOT NULL,
    kind TEXT NOT NULL,
    person INTEGER NOT NULL,
    undo TEXT NOT NULL               -- JSON
);
