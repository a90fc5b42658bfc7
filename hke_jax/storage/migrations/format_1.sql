-- Format 1 of study.sqlite, to which the later scripts add. `PRAGMA user_version` holds the format.

-- The config, the seed and where the items came from, as JSON.
CREATE TABLE settings (
    key TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

-- An item keeps its number for good, also when its file is renamed or removed.
CREATE TABLE items (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    digest TEXT,
    stamp TEXT,  -- While this stays the same, the file is not read again for its digest.
    text TEXT,
    present INTEGER NOT NULL DEFAULT 1
);

-- Images and features that were given as arrays, in the .npy format, cut into parts of whole rows.
CREATE TABLE arrays (
    name TEXT NOT NULL,
    part INTEGER NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (name, part)
);

-- The tables below are only appended to. Items stand in the order shown, an anchor first.
CREATE TABLE questions (
    id INTEGER PRIMARY KEY,
    kind TEXT NOT NULL CHECK (kind IN ('odd_one_out', 'anchored')),
    first INTEGER NOT NULL REFERENCES items,
    second INTEGER NOT NULL REFERENCES items,
    third INTEGER NOT NULL REFERENCES items,
    participant TEXT NOT NULL,
    -- The earlier question that this one asks again, as a consistency check.
    repeats INTEGER REFERENCES questions,
    -- Each position's probability of being chosen, as the model saw it before the answer; a JSON list.
    forecast TEXT,
    time REAL NOT NULL
);

CREATE TABLE answers (
    id INTEGER PRIMARY KEY,
    question INTEGER REFERENCES questions,
    kind TEXT NOT NULL CHECK (kind IN ('odd_one_out', 'anchored')),
    first INTEGER NOT NULL REFERENCES items,
    second INTEGER NOT NULL REFERENCES items,
    third INTEGER NOT NULL REFERENCES items,
    -- The position of the odd item, or of the item nearer the anchor.
    choice INTEGER CHECK (choice IN (0, 1, 2)),
    state TEXT NOT NULL CHECK (state IN ('given', 'skipped', 'undone')),
    -- On an 'undone' row, the answer that it takes back.
    undoes INTEGER REFERENCES answers,
    participant TEXT NOT NULL,
    source TEXT NOT NULL CHECK (source IN ('person', 'simulated', 'imported')),
    seconds REAL,
    time REAL NOT NULL,
    CHECK ((state = 'given') = (choice IS NOT NULL)),
    CHECK ((state = 'undone') = (undoes IS NOT NULL))
);
CREATE INDEX answers_by_question ON answers (question);

-- People's names for nodes, their corrections and the items they leave out; `detail` is JSON.
CREATE TABLE edits (
    id INTEGER PRIMARY KEY,
    action TEXT NOT NULL,
    detail TEXT NOT NULL,
    participant TEXT NOT NULL,
    time REAL NOT NULL
);

-- The points at which a model learned. Replaying them rebuilds it exactly, so checkpoints are a cache.
CREATE TABLE lessons (
    id INTEGER PRIMARY KEY,
    -- Whose model; '' is everyone's.
    participant TEXT NOT NULL,
    -- A fingerprint of the inputs that the model saw.
    inputs TEXT NOT NULL,
    last_answer INTEGER NOT NULL,
    last_edit INTEGER NOT NULL
);
