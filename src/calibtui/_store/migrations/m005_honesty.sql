-- `corrections` is derived from events. A freeze holds a copy of its rows, so it refers to none.
CREATE TABLE predictions (
    study TEXT NOT NULL REFERENCES studies(id),
    model TEXT NOT NULL,
    tasks TEXT NOT NULL,
    tier TEXT NOT NULL,
    condition_name TEXT NOT NULL,
    phase TEXT NOT NULL,
    pass_rate REAL,
    confidence REAL,
    task_set TEXT NOT NULL,
    sealed TEXT NOT NULL,
    late INTEGER NOT NULL,
    earlier INTEGER NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (study, model, tasks, tier, condition_name, phase)
);
CREATE TABLE freezes (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    made TEXT NOT NULL,
    digest TEXT NOT NULL,
    selection TEXT NOT NULL,
    episodes INTEGER NOT NULL,
    games INTEGER NOT NULL,
    people TEXT NOT NULL,
    successor TEXT NOT NULL,
    zlib BLOB
);
CREATE TABLE corrections (
    episode TEXT NOT NULL REFERENCES episodes(id),
    seq INTEGER NOT NULL,
    batch TEXT NOT NULL,
    made TEXT NOT NULL,
    selection TEXT NOT NULL,
    reason TEXT NOT NULL,
    kind TEXT NOT NULL,
    phase TEXT NOT NULL,
    step INTEGER NOT NULL,
    old_probability REAL,
    new_probability REAL,
    old_outcome TEXT NOT NULL,
    new_outcome TEXT NOT NULL,
    old_task_hash TEXT NOT NULL,
    new_task_hash TEXT NOT NULL,
    PRIMARY KEY (episode, seq)
);
