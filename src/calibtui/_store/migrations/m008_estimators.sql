-- What a forecast cost is unknown for those stored before this.
ALTER TABLE forecasts ADD COLUMN tokens INTEGER;
ALTER TABLE forecasts ADD COLUMN cost REAL;
ALTER TABLE episodes ADD COLUMN sampled INTEGER NOT NULL DEFAULT 0;
