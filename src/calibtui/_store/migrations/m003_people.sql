-- Every table that is about a person names them in `person`. `items.episode` and `items.match`
-- are chosen before they exist, and an exposure outlives its episode, so none is a foreign key.
ALTER TABLE forecasts ADD COLUMN seconds REAL;
ALTER TABLE forecasts ADD COLUMN sitting TEXT NOT NULL DEFAULT '';
ALTER TABLE forecasts ADD COLUMN saw_task INTEGER NOT NULL DEFAULT 0;
ALTER TABLE forecasts ADD COLUMN saw_outcome INTEGER NOT NULL DEFAULT 0;
ALTER TABLE forecasts ADD COLUMN saw_numbers INTEGER NOT NULL DEFAULT 0;
CREATE TABLE protocols (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    settings TEXT NOT NULL
);
CREATE TABLE sittings (
    id TEXT PRIMARY KEY,
    person TEXT NOT NULL,
    study TEXT NOT NULL,
    protocol TEXT NOT NULL REFERENCES protocols(id),
    role TEXT NOT NULL,
    rotation INTEGER NOT NULL,
    consented INTEGER NOT NULL,
    started TEXT NOT NULL,
    instructed TEXT,
    finished TEXT,
    owner INTEGER
);
CREATE INDEX sittings_by_person ON sittings(person);
CREATE TABLE items (
    sitting TEXT NOT NULL REFERENCES sittings(id),
    position INTEGER NOT NULL,
    person TEXT NOT NULL,
    kind TEXT NOT NULL,
    condition TEXT NOT NULL,
    feedback TEXT NOT NULL,
    time_limit REAL,
    task_set TEXT NOT NULL,
    task TEXT NOT NULL,
    task_hash TEXT NOT NULL,
    episode TEXT NOT NULL,
    match TEXT NOT NULL,
    started TEXT,
    finished TEXT,
    reviewed TEXT,
    seconds REAL NOT NULL DEFAULT 0,
    saw_task INTEGER NOT NULL DEFAULT 0,
    knew_task INTEGER,
    passed INTEGER,
    PRIMARY KEY (sitting, position)
);
CREATE INDEX items_by_person ON items(person);
CREATE INDEX items_by_episode ON items(episode);
CREATE TABLE pauses (
    sitting TEXT NOT NULL REFERENCES sittings(id),
    position INTEGER NOT NULL,
    number INTEGER NOT NULL,
    person TEXT NOT NULL,
    ended TEXT NOT NULL,
    seconds REAL NOT NULL,
    PRIMARY KEY (sitting, position, number)
);
CREATE TABLE background (
    sitting TEXT NOT NULL REFERENCES sittings(id),
    number INTEGER NOT NULL,
    person TEXT NOT NULL,
    question TEXT NOT NULL,
    answer TEXT NOT NULL,
    typed INTEGER NOT NULL,
    PRIMARY KEY (sitting, number)
);
CREATE TABLE drafts (
    sitting TEXT NOT NULL REFERENCES sittings(id),
    position INTEGER NOT NULL,
    person TEXT NOT NULL,
    step INTEGER NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (sitting, position)
);
CREATE TABLE exposures (
    person TEXT NOT NULL,
    episode TEXT NOT NULL,
    sitting TEXT NOT NULL,
    task_set TEXT NOT NULL,
    task TEXT NOT NULL,
    task_hash TEXT NOT NULL,
    saw_outcome INTEGER NOT NULL,
    saw_numbers INTEGER NOT NULL,
    first_seen TEXT NOT NULL,
    PRIMARY KEY (person, episode, sitting)
);
