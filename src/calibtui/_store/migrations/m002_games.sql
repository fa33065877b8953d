CREATE TABLE games (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    match TEXT NOT NULL,
    seat INTEGER NOT NULL,
    session TEXT NOT NULL REFERENCES sessions(id),
    plan TEXT NOT NULL,
    started TEXT NOT NULL,
    player TEXT NOT NULL,
    endpoint TEXT NOT NULL,
    opponent TEXT NOT NULL,
    task_set TEXT NOT NULL,
    task_source TEXT NOT NULL,
    condition TEXT NOT NULL REFERENCES conditions(id),
    contracts INTEGER NOT NULL,
    reward REAL NOT NULL,
    penalty REAL NOT NULL,
    varied INTEGER NOT NULL,
    dealing TEXT NOT NULL,
    pool_of TEXT NOT NULL,
    seed INTEGER NOT NULL,
    played INTEGER NOT NULL DEFAULT 0,
    profit REAL NOT NULL DEFAULT 0,
    owner INTEGER
);
CREATE INDEX games_by_match ON games(match);
CREATE INDEX games_by_plan ON games(plan);
CREATE TABLE game_events (
    game TEXT NOT NULL REFERENCES games(id),
    seq INTEGER NOT NULL,
    type TEXT NOT NULL,
    position INTEGER NOT NULL,
    data TEXT NOT NULL,
    PRIMARY KEY (game, seq)
);
CREATE TABLE contracts (
    game TEXT NOT NULL REFERENCES games(id),
    position INTEGER NOT NULL,
    task TEXT NOT NULL,
    title TEXT NOT NULL,
    task_kind TEXT NOT NULL,
    tier TEXT NOT NULL,
    domain TEXT NOT NULL,
    reward REAL NOT NULL,
    penalty REAL NOT NULL,
    wealth REAL NOT NULL,
    probability REAL CHECK (probability BETWEEN 0 AND 1),
    accepted INTEGER,
    missing TEXT NOT NULL,
    asks INTEGER NOT NULL,
    constrained INTEGER NOT NULL,
    reasoned INTEGER NOT NULL,
    outcome TEXT NOT NULL,
    payoff REAL NOT NULL,
    episode TEXT REFERENCES episodes(id),
    hindsight INTEGER NOT NULL,
    PRIMARY KEY (game, position)
);
