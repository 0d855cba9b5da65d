-- Track attributes, reviewers' input, the undo log and the change feed.
-- `entries_history.py` then converts the verdicts, notes and undo history of format 1.

ALTER TABLE tracks ADD COLUMN is_weak INTEGER NOT NULL DEFAULT 0;       -- below the short list's threshold
ALTER TABLE tracks ADD COLUMN was_rejected INTEGER NOT NULL DEFAULT 0;  -- merged from a rejected entry
ALTER TABLE tracks ADD COLUMN is_clue INTEGER NOT NULL DEFAULT 0;       -- a patch of a searched color
ALTER TABLE tracks ADD COLUMN color TEXT;
ALTER TABLE tracks ADD COLUMN peak_temperature_c REAL;
ALTER TABLE tracks ADD COLUMN background_temperature_c REAL;
CREATE INDEX changed_tracks ON tracks (run) WHERE changed;
CREATE INDEX runs_by_recording ON runs (recording);

-- Large photos that show a listed entry, at their native size.
CREATE TABLE full_images (
    run INTEGER NOT NULL,
    camera TEXT NOT NULL,
    frame INTEGER NOT NULL,
    jpeg BLOB NOT NULL,
    PRIMARY KEY (run, camera, frame),
    FOREIGN KEY (run, camera, frame) REFERENCES pictures ON DELETE CASCADE
);

-- Every verdict given. `people.verdict` caches the one that is in force.
CREATE TABLE verdicts (
    id INTEGER PRIMARY KEY,
    person INTEGER NOT NULL REFERENCES people,
    reviewer TEXT,                   -- NULL if the program reopened a rejected entry
    verdict TEXT,                    -- NULL resets the entry to unreviewed
    seen_verdict TEXT,               -- the verdict that was displayed to the reviewer
    score REAL NOT NULL,             -- the score that was displayed to the reviewer
    is_active INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX verdicts_by_person ON verdicts (person);

CREATE TABLE notes (
    id INTEGER PRIMARY KEY,
    person INTEGER NOT NULL REFERENCES people,
    reviewer TEXT NOT NULL,
    text TEXT NOT NULL,
    created_at REAL,                 -- Unix time
    is_active INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX notes_by_person ON notes (person);

-- Positions set by hand. An entry's last active one overrides that of its tracks.
CREATE TABLE manual_positions (
    id INTEGER PRIMARY KEY,
    person INTEGER NOT NULL REFERENCES people,
    reviewer TEXT NOT NULL,
    latitude REAL NOT NULL,
    longitude REAL NOT NULL,
    error_m REAL NOT NULL,
    is_active INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX manual_positions_by_person ON manual_positions (person);

CREATE TABLE review_actions (
    id INTEGER PRIMARY KEY,
    reviewer TEXT,                   -- NULL for an action from format 1
    kind TEXT NOT NULL,              -- a verdict, note, position, merge, split or add
    people TEXT NOT NULL,            -- JSON: person ids
    created_at REAL NOT NULL,        -- Unix time
    state TEXT NOT NULL DEFAULT 'done',  -- done, undone, or discarded (on neither stack)
    sequence INTEGER NOT NULL UNIQUE -- increases whenever an action is done, undone or redone
);

CREATE TABLE review_changes (
    action INTEGER NOT NULL REFERENCES review_actions,
    field TEXT NOT NULL,             -- table.column
    row_id INTEGER NOT NULL,
    old_value INTEGER,
    new_value INTEGER
);
CREATE INDEX review_changes_by_action ON review_changes (action);
CREATE INDEX review_changes_by_row ON review_changes (row_id);

-- The last revision of each entry. Inserting an id into `changed_person` advances it.
CREATE TABLE person_changes (
    revision INTEGER PRIMARY KEY AUTOINCREMENT,
    person INTEGER NOT NULL UNIQUE
);
INSERT INTO person_changes (person) SELECT id FROM people;

CREATE VIEW changed_person (id) AS SELECT person FROM person_changes;
CREATE TRIGGER advance_revision INSTEAD OF INSERT ON changed_person WHEN NEW.id IS NOT NULL BEGIN
    DELETE FROM person_changes WHERE person = NEW.id;
    INSERT INTO person_changes (person) VALUES (NEW.id);
END;
CREATE TRIGGER person_updated AFTER UPDATE ON people BEGIN
    INSERT INTO changed_person VALUES (NEW.id);
END;
CREATE TRIGGER track_updated AFTER UPDATE ON tracks BEGIN
    INSERT INTO changed_person VALUES (OLD.person), (NEW.person);
END;
CREATE TRIGGER track_deleted AFTER DELETE ON tracks BEGIN
    INSERT INTO changed_person VALUES (OLD.person);
END;
CREATE TRIGGER link_inserted AFTER INSERT ON links BEGIN
    INSERT INTO changed_person SELECT person FROM tracks WHERE id IN (NEW.a, NEW.b);
END;
CREATE TRIGGER link_deleted AFTER DELETE ON links BEGIN
    INSERT INTO changed_person SELECT person FROM tracks WHERE id IN (OLD.a, OLD.b);
END;
