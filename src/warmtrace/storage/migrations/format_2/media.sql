-- Which files each run searched, and which files were skipped.

-- Every video file and image that a search has met, by content.
CREATE TABLE media (
    fingerprint TEXT PRIMARY KEY,
    footage TEXT NOT NULL,           -- shared by truncated, repaired and remuxed copies
    is_video INTEGER NOT NULL,
    length INTEGER NOT NULL,         -- packets of a video, bytes of an image
    is_truncated INTEGER NOT NULL,
    byte_count INTEGER,
    first_checksum INTEGER,
    checksums TEXT NOT NULL          -- JSON: [position, checksum] rows
) WITHOUT ROWID;
CREATE INDEX media_by_first_checksum ON media (first_checksum);

-- Runs of format 1 get their rows when their files are next given to a search.
CREATE TABLE run_media (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    camera TEXT NOT NULL,
    first_frame INTEGER NOT NULL,
    footage TEXT NOT NULL,
    is_video INTEGER NOT NULL,
    length INTEGER NOT NULL,
    PRIMARY KEY (run, camera, first_frame)
) WITHOUT ROWID;
CREATE INDEX run_media_by_footage ON run_media (footage);

-- A run's boxes in photos of earlier runs, kept until its tracks are matched with theirs.
CREATE TABLE context_boxes (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    track INTEGER NOT NULL,
    footage TEXT NOT NULL,
    x1 REAL NOT NULL, y1 REAL NOT NULL, x2 REAL NOT NULL, y2 REAL NOT NULL
);

-- 0 until the run's tracks are matched with those of other recordings that share its footage.
ALTER TABLE runs ADD COLUMN is_matched INTEGER NOT NULL DEFAULT 1;

CREATE TABLE skipped_files (
    message TEXT PRIMARY KEY,        -- names the file and the reason
    path TEXT NOT NULL,
    is_error INTEGER NOT NULL,
    recorded_at REAL NOT NULL        -- Unix time
);
CREATE INDEX skipped_files_by_path ON skipped_files (path);
INSERT INTO skipped_files (message, path, is_error, recorded_at)
    SELECT text, substr(text, 1, instr(text || ': ', ': ') - 1), 1, met_at FROM errors;
DROP TABLE errors;

-- In format 1 all runs had the directory's settings, and at most one terrain file.
UPDATE runs SET facts = json_set(
    facts,
    '$.inputs', json((SELECT inputs FROM recordings WHERE recordings.id = recording)),
    '$.settings', json((
        SELECT json_object(
            'flight', json(coalesce(json_extract(value, '$.flight'), '{}')),
            'footage', json(coalesce(json_extract(value, '$.footage'), '{}')))
        FROM meta WHERE key = 'settings' UNION ALL SELECT '{}' LIMIT 1)),
    '$.terrain', json(CASE WHEN json_extract(facts, '$.terrain') IS NULL THEN '[]'
        ELSE json_array(json_extract(facts, '$.terrain')) END));
