-- What a study's runs have been charged, which counts requests that left no record too.
ALTER TABLE studies ADD COLUMN spent_tokens INTEGER NOT NULL DEFAULT 0;
ALTER TABLE studies ADD COLUMN spent_cost REAL NOT NULL DEFAULT 0;
ALTER TABLE studies ADD COLUMN estimated_tokens INTEGER NOT NULL DEFAULT 0;
ALTER TABLE studies ADD COLUMN estimated_cost REAL NOT NULL DEFAULT 0;
