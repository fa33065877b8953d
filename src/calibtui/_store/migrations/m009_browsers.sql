-- Who may answer as a person in a browser. An outside id, such as Prolific's, identifies them.
CREATE TABLE identities (
    person TEXT PRIMARY KEY,
    outside_id TEXT UNIQUE,
    browser TEXT NOT NULL
);
ALTER TABLE background ADD COLUMN part TEXT NOT NULL DEFAULT 'before';
ALTER TABLE background ADD COLUMN passed INTEGER;
