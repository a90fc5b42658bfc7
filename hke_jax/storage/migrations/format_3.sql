-- What format 3 adds: statements, the identities of nodes, and audits.
-- `edits` and `lessons` keep their rows, and get no more. The edits that stand become statements.

-- Only appended to: a 'withdraw' row takes back an earlier one.
CREATE TABLE statements (
    id INTEGER PRIMARY KEY,
    action TEXT NOT NULL,
    detail TEXT NOT NULL,  -- JSON.
    -- Whose tree it is about; '' is the common one.
    participant TEXT NOT NULL,
    author TEXT NOT NULL,
    -- The last rows that `answers` and `screen_answers` had then, or 0.
    after_answer INTEGER NOT NULL,
    after_screen_answer INTEGER NOT NULL,
    time REAL NOT NULL
);

-- Each tree as it was last shown, as JSON. The nodes of the next one take their identities from it.
CREATE TABLE trees (
    participant TEXT PRIMARY KEY,
    tree TEXT NOT NULL
);

-- For a check that audits the labels, how it was drawn, as JSON.
ALTER TABLE screens ADD COLUMN audit TEXT;
