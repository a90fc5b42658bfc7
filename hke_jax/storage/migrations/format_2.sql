-- What format 2 adds to format 1: screens. These tables too are only appended to.

CREATE TABLE screens (
    id INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    -- Item numbers in the order shown, a JSON list. The first `examples` of them show a check's concept.
    items TEXT NOT NULL,
    examples INTEGER NOT NULL,
    participant TEXT NOT NULL,
    -- The earlier screen that this one asks again, as a consistency check.
    repeats INTEGER REFERENCES screens,
    -- What the model expected before the answer, as JSON.
    forecast TEXT,
    time REAL NOT NULL
);

CREATE TABLE screen_answers (
    id INTEGER PRIMARY KEY,
    screen INTEGER REFERENCES screens,
    kind TEXT NOT NULL,
    items TEXT NOT NULL,
    examples INTEGER NOT NULL,
    -- The positions that do not belong, a JSON list.
    odd TEXT,
    state TEXT NOT NULL CHECK (state IN ('given', 'skipped', 'undone')),
    -- On an 'undone' row, the answer that it takes back.
    undoes INTEGER REFERENCES screen_answers,
    -- The last row that `answers` had then, or 0. It orders the two tables, which clocks cannot.
    after_answer INTEGER NOT NULL,
    participant TEXT NOT NULL,
    source TEXT NOT NULL CHECK (source IN ('person', 'simulated', 'imported')),
    seconds REAL,
    time REAL NOT NULL,
    CHECK ((state = 'given') = (odd IS NOT NULL)),
    CHECK ((state = 'undone') = (undoes IS NOT NULL))
);
CREATE INDEX screen_answers_by_screen ON screen_answers (screen);

ALTER TABLE lessons ADD COLUMN last_screen_answer INTEGER NOT NULL DEFAULT 0;
