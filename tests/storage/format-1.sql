PRAGMA application_id = 1466004077;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE actions (
    id INTEGER PRIMARY KEY,
    made_at REAL NOT NULL,
    kind TEXT NOT NULL,
    person INTEGER NOT NULL,
    undo TEXT NOT NULL               -- JSON
);
INSERT INTO "actions" VALUES(1,1.79888141168171739577e+09,'confirmed',1,'{"people": [{"id": 1, "verdict": null, "note": "", "touched": 0, "merged_into": null}], "tracks": {}}');
CREATE TABLE boxes (
    run INTEGER NOT NULL,
    camera TEXT NOT NULL,
    frame INTEGER NOT NULL,
    track INTEGER NOT NULL,
    x1 REAL NOT NULL, y1 REAL NOT NULL, x2 REAL NOT NULL, y2 REAL NOT NULL,
    state INTEGER NOT NULL,          -- 0 bridged between sightings, 1 followed, 2 detected
    PRIMARY KEY (run, camera, frame, track)
) WITHOUT ROWID;
INSERT INTO "boxes" VALUES(1,'thermal',1,4294967297,156.0,118.0,164.0,126.0,2);
INSERT INTO "boxes" VALUES(1,'thermal',2,4294967297,156.0,130.0,164.0,138.0,2);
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
INSERT INTO "crops" VALUES(4294967297,'thermal',1,'[156.0,118.0,164.0,126.0]','[96, 58, 224, 186]',8.20000000000000062172e-01,X'FFD8FFE000104A46494600010100000100010000FFDB00430006040506050406060506070706080A100A0A09090A140E0F0C1017141818171416161A1D251F1A1B231C1616202C20232627292A29191F2D302D283025282928FFC0000B080008000801011100FFC4001F0000010501010101010100000000000000000102030405060708090A0BFFC400B5100002010303020403050504040000017D01020300041105122131410613516107227114328191A1082342B1C11552D1F02433627282090A161718191A25262728292A3435363738393A434445464748494A535455565758595A636465666768696A737475767778797A838485868788898A92939495969798999AA2A3A4A5A6A7A8A9AAB2B3B4B5B6B7B8B9BAC2C3C4C5C6C7C8C9CAD2D3D4D5D6D7D8D9DAE1E2E3E4E5E6E7E8E9EAF1F2F3F4F5F6F7F8F9FAFFDA0008010100003F00F952BFFFD9');
CREATE TABLE errors (text TEXT PRIMARY KEY, met_at REAL NOT NULL);
CREATE TABLE fixes (
    track INTEGER NOT NULL REFERENCES tracks ON DELETE CASCADE,
    time_s REAL NOT NULL,
    fix TEXT NOT NULL,               -- JSON: a position or the reason for none, and the drone's
    PRIMARY KEY (track, time_s)
) WITHOUT ROWID;
INSERT INTO "fixes" VALUES(4294967297,0.0,'{"position": {"latitude": 46.500000000000014, "longitude": 8.300000000000011, "error_m": 4.191612262040861, "shared_m": 4.026976199741235, "independent_m": 1.1632179684001376, "assumption": "level ground at take-off height", "ground_m": null, "range_m": 60.00833275470999}, "reason": "", "drone": [46.49999100404597, 8.300000000000011], "yaw_deg": 0.0}');
INSERT INTO "fixes" VALUES(4294967297,0.5,'{"position": {"latitude": 46.500000000000014, "longitude": 8.300000000000011, "error_m": 4.191612257774127, "shared_m": 4.026976196587232, "independent_m": 1.1632179639440492, "assumption": "level ground at take-off height", "ground_m": null, "range_m": 60.00833275470999}, "reason": "", "drone": [46.50000899595403, 8.300000000000011], "yaw_deg": 0.0}');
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
INSERT INTO "footprints" VALUES(1,'thermal',0.0,4.64999910040459667453e+01,8.30000000000001136868e+00,'[[8.2996526, 46.5001829], [8.2998263, 46.5001829], [8.3, 46.5001829], [8.3001737, 46.5001829], [8.3003474, 46.5001829], [8.3003474, 46.500087], [8.3003474, 46.499991], [8.3003474, 46.499895], [8.3003474, 46.4997991], [8.3001737, 46.4997991], [8.3, 46.4997991], [8.2998263, 46.4997991], [8.2996526, 46.4997991], [8.2996526, 46.499895], [8.2996526, 46.499991], [8.2996526, 46.500087]]',0.0,'low in contrast');
INSERT INTO "footprints" VALUES(1,'thermal',0.5,4.6500008995954033252e+01,8.30000000000001136868e+00,'[[8.2996526, 46.5002009], [8.2998263, 46.5002009], [8.3, 46.5002009], [8.3001737, 46.5002009], [8.3003474, 46.5002009], [8.3003474, 46.500105], [8.3003474, 46.500009], [8.3003474, 46.499913], [8.3003474, 46.4998171], [8.3001737, 46.4998171], [8.3, 46.4998171], [8.2998263, 46.4998171], [8.2996526, 46.4998171], [8.2996526, 46.499913], [8.2996526, 46.500009], [8.2996526, 46.500105]]',0.0,'low in contrast');
CREATE TABLE links (
    a INTEGER NOT NULL REFERENCES tracks ON DELETE CASCADE,
    b INTEGER NOT NULL REFERENCES tracks ON DELETE CASCADE,
    PRIMARY KEY (a, b)
) WITHOUT ROWID;
CREATE TABLE loops (
    track INTEGER PRIMARY KEY REFERENCES tracks ON DELETE CASCADE,
    jpeg BLOB NOT NULL
);
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL);
INSERT INTO "meta" VALUES('uuid','1e0db009-7682-4fda-bbfe-141a45182066');
INSERT INTO "meta" VALUES('settings','{"method": "fused", "footage": {"palette": "auto", "fps": null, "layout": "auto"}, "flight": {"thermal_fov_deg": null, "visible_fov_deg": null, "thermal_distortion": null, "visible_distortion": null, "gimbal_pitch_deg": null, "gimbal_yaw_deg": null, "fixed_mount": false, "boresight_deg": null, "clock_offset_s": null, "takeoff_latitude": null, "takeoff_longitude": null, "takeoff_elevation_m": null, "ground_below_takeoff_m": null}, "fused": {"thermal_model": null, "visible_model": null, "key_frame_s": 0.2, "sweep_s": 0.5, "start_score": 0.2, "memory_s": 10.0}}');
CREATE TABLE people (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    verdict TEXT,                    -- confirmed, rejected or unsure
    note TEXT NOT NULL DEFAULT '',
    touched INTEGER NOT NULL DEFAULT 0,  -- a reviewer has acted on this entry
    merged_into INTEGER
);
INSERT INTO "people" VALUES(1,'confirmed','',1,NULL);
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
INSERT INTO "pictures" VALUES(1,'thermal',1,0.0,'',320,256,0,'{"latitude": 46.49999100404597, "longitude": 8.300000000000011, "height_m": 60, "altitude_m": null, "yaw_deg": 0.0, "pitch_deg": -90.0, "roll_deg": null, "lens": {"focal_diagonals": 0.8784774106234091, "k1": 0.0, "k2": 0.0, "focal_error": 0.015}, "range_m": null, "clock": "2025-06-12T14:00:00", "above_ground_m": null, "heading_deg": null, "lean_deg": null, "home": null, "start": null, "receiver_error_m": null, "altitude_error_m": null, "slip_m": 0.0, "swing_deg": [0.0, 0.0]}','[[0.0, 0.0, 8.2996526, 46.5001829], [0.0, 64.0, 8.2996526, 46.500087], [0.0, 128.0, 8.2996526, 46.499991], [0.0, 192.0, 8.2996526, 46.499895], [0.0, 256.0, 8.2996526, 46.4997991], [160.0, 0.0, 8.3, 46.5001829], [160.0, 64.0, 8.3, 46.500087], [160.0, 128.0, 8.3, 46.499991], [160.0, 192.0, 8.3, 46.499895], [160.0, 256.0, 8.3, 46.4997991], [320.0, 0.0, 8.3003474, 46.5001829], [320.0, 64.0, 8.3003474, 46.500087], [320.0, 128.0, 8.3003474, 46.499991], [320.0, 192.0, 8.3003474, 46.499895], [320.0, 256.0, 8.3003474, 46.4997991]]','[[4294967297,156.0,118.0,164.0,126.0]]',X'FFD8FFE000104A46494600010100000100010000FFDB00430006040506050406060506070706080A100A0A09090A140E0F0C1017141818171416161A1D251F1A1B231C1616202C20232627292A29191F2D302D283025282928FFC0000B080008000801011100FFC4001F0000010501010101010100000000000000000102030405060708090A0BFFC400B5100002010303020403050504040000017D01020300041105122131410613516107227114328191A1082342B1C11552D1F02433627282090A161718191A25262728292A3435363738393A434445464748494A535455565758595A636465666768696A737475767778797A838485868788898A92939495969798999AA2A3A4A5A6A7A8A9AAB2B3B4B5B6B7B8B9BAC2C3C4C5C6C7C8C9CAD2D3D4D5D6D7D8D9DAE1E2E3E4E5E6E7E8E9EAF1F2F3F4F5F6F7F8F9FAFFDA0008010100003F00F952BFFFD9');
CREATE TABLE recordings (
    id INTEGER PRIMARY KEY,
    fingerprint TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL UNIQUE,
    inputs TEXT NOT NULL             -- JSON: camera to path or address
);
INSERT INTO "recordings" VALUES(1,'old','old','{"thermal": "card/old.thermal"}');
CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    recording INTEGER NOT NULL REFERENCES recordings,
    state TEXT NOT NULL,             -- begun, stopped, complete or replaced
    frames INTEGER NOT NULL DEFAULT 0,
    saved_at REAL NOT NULL,          -- Unix time
    facts TEXT NOT NULL              -- JSON: live, stills, terrain, warnings, errors, seconds, rig
);
INSERT INTO "runs" VALUES(1,1,'complete',2,1.79888141077093315122e+09,'{"live": false, "stills": false, "terrain": null, "warnings": [], "errors": [], "seconds": {}, "rig": null, "frames": {"thermal": 2}, "searched_to_s": 0.5}');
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
INSERT INTO "tracks" VALUES(4294967297,1,1,0.9,0,'["thermal"]','[[0.0, 0.5]]','2025-06-12T14:00:00','2025-06-12T14:00:00.500000',0,'{"position": {"latitude": 46.500000000000014, "longitude": 8.300000000000011, "error_m": 4.11011865023311, "shared_m": 4.026976198164235, "independent_m": 0.8225193118783113, "assumption": "level ground at take-off height", "ground_m": null, "range_m": 60.00833275470999}, "reason": "", "drone": [46.50000899595403, 8.300000000000011], "path": [], "speed_m_s": null, "heading_deg": null}');
CREATE INDEX tracks_by_run ON tracks (run);
CREATE INDEX tracks_by_person ON tracks (person);
CREATE INDEX footprints_by_run ON footprints (run, time_s);
CREATE INDEX links_by_b ON links (b);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('runs',1);
INSERT INTO "sqlite_sequence" VALUES('people',1);
COMMIT;
