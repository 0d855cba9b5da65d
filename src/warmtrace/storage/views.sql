-- Temporary views, created for each connection.

-- Each recording's oldest run that is not replaced. A later run is hidden until it replaces that one.
CREATE TEMP VIEW current_runs AS SELECT * FROM runs WHERE id = (
    SELECT min(id) FROM runs AS other
    WHERE other.recording = runs.recording AND state != 'replaced');

-- The tracks that entries are made of. A replaced run holds only reviewed tracks that its successor
-- lacks. A withdrawn track counts only while a reviewer takes it for a person.
CREATE TEMP VIEW active_tracks AS
    SELECT tracks.*, runs.recording FROM tracks JOIN runs ON runs.id = tracks.run
    WHERE (runs.state = 'replaced' OR +run IN (SELECT id FROM current_runs))
    AND (NOT overlay OR EXISTS (
        SELECT 1 FROM people WHERE people.id = person AND verdict IN ('confirmed', 'unsure')));

-- The short list. All other entries are weak.
CREATE TEMP VIEW listed_people AS
    SELECT DISTINCT person FROM active_tracks JOIN people ON people.id = person
    WHERE touched OR NOT is_weak;
