-- JSON: [longitude, latitude, 1 if detected else 0] of the people composited into this frame.
-- NULL if the run did not measure the probability of detection.
ALTER TABLE footprints ADD COLUMN probes TEXT;
