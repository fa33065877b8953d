-- A job is planned before its episode or match exists, so neither is a foreign key.
CREATE TABLE studies (
    id TEXT PRIMARY KEY REFERENCES sessions(id),
    name TEXT NOT NULL,
    started TEXT NOT NULL,
    file TEXT NOT NULL,
    game TEXT NOT NULL,
    owner INTEGER
);
CREATE TABLE study_jobs (
    study TEXT NOT NULL REFERENCES studies(id),
    job TEXT NOT NULL,
    model TEXT NOT NULL,
    task_set TEXT NOT NULL,
    condition_name TEXT NOT NULL,
    condition TEXT NOT NULL,
    repeat INTEGER NOT NULL,
    current INTEGER NOT NULL,
    PRIMARY KEY (study, job)
);
