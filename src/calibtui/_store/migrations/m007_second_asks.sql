-- Conditions may name a MID schedule, and episodes may hold an overflow or a restated answer.
ALTER TABLE outcomes ADD COLUMN restated INTEGER NOT NULL DEFAULT 0;
ALTER TABLE forecasts ADD COLUMN reasked INTEGER NOT NULL DEFAULT 0;
UPDATE forecasts SET reasked = 1 WHERE asks > 1 AND probability IS NOT NULL;
