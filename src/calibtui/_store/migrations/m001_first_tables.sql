CREATE TABLE sessions (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    started TEXT NOT NULL,
    version TEXT NOT NULL
);
CREATE TABLE conditions (
    id TEXT PRIMARY KEY,
    label TEXT NOT NULL,
    settings TEXT NOT NULL
);
CREATE TABLE episodes (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    session TEXT NOT NULL REFERENCES sessions(id),
    started TEXT NOT NULL,
    solver TEXT NOT NULL,
    endpoint TEXT NOT NULL,
    task_set TEXT NOT NULL,
    task TEXT NOT NULL,
    task_kind TEXT NOT NULL,
    title TEXT NOT NULL,
    tier TEXT NOT NULL,
    domain TEXT NOT NULL,
    task_hash TEXT NOT NULL,
    task_source TEXT NOT NULL,
    condition TEXT NOT NULL REFERENCES conditions(id),
    origin TEXT NOT NULL,
    purpose TEXT NOT NULL,
    parent TEXT REFERENCES episodes(id),
    fork_step INTEGER NOT NULL,
    inherited INTEGER NOT NULL,
    imported_from TEXT NOT NULL,
    steered INTEGER NOT NULL DEFAULT 0,
    surprise_rank REAL,
    owner INTEGER
);
CREATE INDEX episodes_by_session ON episodes(session);
CREATE INDEX episodes_by_solver ON episodes(solver);
CREATE INDEX episodes_by_parent ON episodes(parent) WHERE parent IS NOT NULL;
CREATE INDEX episodes_by_surprise ON episodes(surprise_rank) WHERE surprise_rank IS NOT NULL;
CREATE INDEX episodes_running ON episodes(owner) WHERE owner IS NOT NULL;
CREATE TABLE events (
    episode TEXT NOT NULL REFERENCES episodes(id),
    seq INTEGER NOT NULL,
    type TEXT NOT NULL,
    step INTEGER NOT NULL,
    data TEXT NOT NULL,
    PRIMARY KEY (episode, seq)
);
CREATE TABLE forecasts (
    episode TEXT NOT NULL REFERENCES episodes(id),
    seq INTEGER NOT NULL,
    forecaster TEXT NOT NULL,
    phase TEXT NOT NULL,
    step INTEGER NOT NULL,
    probability REAL CHECK (probability BETWEEN 0 AND 1),
    missing TEXT NOT NULL,
    timing TEXT NOT NULL,
    observer INTEGER NOT NULL,
    variant TEXT NOT NULL,
    asks INTEGER NOT NULL,
    constrained INTEGER NOT NULL,
    reasoning_off INTEGER NOT NULL,
    reasoned INTEGER NOT NULL,
    question TEXT NOT NULL,
    reply TEXT NOT NULL,
    PRIMARY KEY (episode, seq)
);
CREATE INDEX forecasts_by_forecaster ON forecasts(forecaster);
CREATE TABLE outcomes (
    episode TEXT PRIMARY KEY REFERENCES episodes(id),
    outcome TEXT NOT NULL,
    reason TEXT NOT NULL,
    detail TEXT NOT NULL,
    steps INTEGER NOT NULL,
    tokens INTEGER,
    cost REAL,
    seconds REAL NOT NULL
);
CREATE TABLE notes (
    episode TEXT PRIMARY KEY REFERENCES episodes(id),
    note TEXT NOT NULL,
    tags TEXT NOT NULL
);
CREATE TABLE blobs (
    hash TEXT PRIMARY KEY,
    zlib BLOB NOT NULL
);
CREATE VIRTUAL TABLE search USING fts5(participant, task, outcome, origin, tag, note, text);
