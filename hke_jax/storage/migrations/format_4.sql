-- What format 4 adds: answers from a program, and what the owner decides about people.

-- SQLite cannot change a CHECK, so both tables of answers are made again with the source 'model'.
-- Their columns are as in the earlier scripts. Without the index on `undoes`, dropping takes quadratic time.
CREATE TABLE answers_4 (
    id INTEGER PRIMARY KEY,
    question INTEGER REFERENCES questions,
    kind TEXT NOT NULL CHECK (kind IN ('odd_one_out', 'anchored')),
    first INTEGER NOT NULL REFERENCES items,
    second INTEGER NOT NULL REFERENCES items,
    third INTEGER NOT NULL REFERENCES items,
    choice INTEGER CHECK (choice IN (0, 1, 2)),
    state TEXT NOT NULL CHECK (state IN ('given', 'skipped', 'undone')),
    undoes INTEGER REFERENCES answers_4,
    participant TEXT NOT NULL,
    source TEXT NOT NULL CHECK (source IN ('person', 'simulated', 'imported', 'model')),
    seconds REAL,
    time REAL NOT NULL,
    CHECK ((state = 'given') = (choice IS NOT NULL)),
    CHECK ((state = 'undone') = (undoes IS NOT NULL))
);
INSERT INTO answers_4 SELECT * FROM answers;
CREATE INDEX answers_by_undoes ON answers (undoes);
DROP TABLE answers;
ALTER TABLE answers_4 RENAME TO answers;
CREATE INDEX answers_by_question ON answers (question);
CREATE INDEX answers_by_undoes ON answers (undoes) WHERE undoes IS NOT NULL;

CREATE TABLE screen_answers_4 (
    id INTEGER PRIMARY KEY,
    screen INTEGER REFERENCES screens,
    kind TEXT NOT NULL,
    items TEXT NOT NULL,
    examples INTEGER NOT NULL,
    odd TEXT,
    state TEXT NOT NULL CHECK (state IN ('given', 'skipped', 'undone')),
    undoes INTEGER REFERENCES screen_answers_4,
    after_answer INTEGER NOT NULL,
    participant TEXT NOT NULL,
    source TEXT NOT NULL CHECK (source IN ('person', 'simulated', 'imported', 'model')),
    seconds REAL,
    time REAL NOT NULL,
    CHECK ((state = 'given') = (odd IS NOT NULL)),
    CHECK ((state = 'undone') = (undoes IS NOT NULL))
);
INSERT INTO screen_answers_4 SELECT * FROM screen_answers;
CREATE INDEX screen_answers_by_undoes ON screen_answers (undoes);
DROP TABLE screen_answers;
ALTER TABLE screen_answers_4 RENAME TO screen_answers;
CREATE INDEX screen_answers_by_screen ON screen_answers (screen);
CREATE INDEX screen_answers_by_undoes ON screen_answers (undoes) WHERE undoes IS NOT NULL;

-- Only appended to, but for the name in a person's 'exclude' and 'include' rows, which follows a rename.
-- Of those rows, the last one holds.
CREATE TABLE people_changes (
    id INTEGER PRIMARY KEY,
    action TEXT NOT NULL,
    person TEXT NOT NULL,
    detail TEXT NOT NULL DEFAULT '{}',  -- JSON.
    time REAL NOT NULL
);

-- A personal link, the open one, or the link of one of the open one's visitors. No token is stored.
CREATE TABLE links (
    id INTEGER PRIMARY KEY,
    -- Signed with the owner's token, it is the link's.
    salt TEXT NOT NULL UNIQUE,
    -- Who answers with it; NULL for an open link.
    participant TEXT,
    -- For a visitor, the open link, whose terms hold; and their id, or the digest of their browser's secret.
    parent INTEGER REFERENCES links,
    visitor TEXT,
    -- The terms, each NULL for none.
    parameter TEXT,
    screens INTEGER,
    code TEXT,
    return_to TEXT,
    -- The last rows that `answers` and `screen_answers` had then, or 0. Later ones count towards `screens`.
    after_answer INTEGER NOT NULL,
    after_screen_answer INTEGER NOT NULL,
    time REAL NOT NULL,
    withdrawn REAL,  -- The time, or NULL while it stands.
    UNIQUE (visitor, parent)
);

-- Each request of a link reads what is its person's. `answers` has no such index, which would slow imports.
CREATE INDEX questions_by_participant ON questions (participant);
CREATE INDEX screens_by_participant ON screens (participant);
CREATE INDEX screen_answers_by_participant ON screen_answers (participant);
