-- What format 5 changes.

-- A visitor of the open link went by a platform's id, and now gets a pseudonym. Only their link keeps the id.
ALTER TABLE links ADD COLUMN outside_id TEXT;
UPDATE links SET outside_id = visitor WHERE substr(visitor, 1, 1) != '$';
CREATE INDEX links_by_outside_id ON links (outside_id) WHERE outside_id IS NOT NULL;

CREATE TEMP TABLE pseudonyms (name TEXT PRIMARY KEY, pseudonym TEXT);
WITH held (link, name) AS (
    SELECT id, participant FROM links
    UNION SELECT value, person FROM people_changes, json_each(detail, '$.rows."links.participant"')
), used (name) AS (
    SELECT participant FROM links UNION SELECT participant FROM answers UNION SELECT participant FROM questions
    UNION SELECT participant FROM screen_answers UNION SELECT participant FROM screens
    UNION SELECT author FROM statements UNION SELECT person FROM people_changes
)
INSERT INTO pseudonyms
SELECT name, 'visitor ' || (row_number() OVER (ORDER BY min(link))
    + (SELECT coalesce(max(CAST(substr(name, 9) AS INTEGER)), 0) FROM used WHERE name LIKE 'visitor %'))
FROM held JOIN links ON id = link WHERE name = outside_id OR instr(name, outside_id || ' (') = 1 GROUP BY name;

UPDATE answers SET participant = pseudonym FROM pseudonyms WHERE participant = name;
UPDATE questions SET participant = pseudonym FROM pseudonyms WHERE participant = name;
UPDATE screen_answers SET participant = pseudonym FROM pseudonyms WHERE participant = name;
UPDATE screens SET participant = pseudonym FROM pseudonyms WHERE participant = name;
UPDATE statements SET participant = pseudonym FROM pseudonyms WHERE participant = name;
UPDATE statements SET author = pseudonym FROM pseudonyms WHERE author = name;
UPDATE trees SET participant = pseudonym FROM pseudonyms WHERE participant = name;
UPDATE links SET participant = pseudonym FROM pseudonyms WHERE participant = name;
UPDATE people_changes SET person = pseudonym FROM pseudonyms WHERE person = name;
UPDATE people_changes SET detail = json_set(detail, '$.to', pseudonym)
FROM pseudonyms WHERE json_extract(detail, '$.to') = name;
DROP TABLE pseudonyms;

-- Screens of every kind are in one table, and their answers in another. Both are only appended to.
CREATE TABLE screens_5 (
    id INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    items TEXT NOT NULL,  -- Item numbers in the order shown, a JSON list.
    examples INTEGER NOT NULL,
    offers TEXT,  -- For each item its labels, as JSON; NULL for none.
    participant TEXT NOT NULL,
    -- The earlier screen that this one asks again: the same person's, or another's.
    repeats INTEGER REFERENCES screens_5,
    -- Each item's probability of being found out of place, a JSON list; NULL if no model was at hand.
    forecast TEXT,
    audit TEXT,  -- For a screen that audits the labels, how it was drawn, as JSON.
    time REAL NOT NULL
);

-- An answer has its own copy of what it judges, since it need not be to a screen that was handed out.
CREATE TABLE answers_5 (
    id INTEGER PRIMARY KEY,
    screen INTEGER REFERENCES screens_5,
    kind TEXT NOT NULL,
    items TEXT NOT NULL,
    examples INTEGER NOT NULL,
    offers TEXT,
    answer TEXT,  -- JSON, whose meaning the kind gives.
    unsure TEXT,  -- The items that the person was unsure of, a JSON list; NULL for none.
    state TEXT NOT NULL CHECK (state IN ('given', 'skipped', 'undone')),
    undoes INTEGER REFERENCES answers_5,  -- On an 'undone' row, the answer that it takes back.
    participant TEXT NOT NULL,
    source TEXT NOT NULL CHECK (source IN ('person', 'simulated', 'imported', 'model')),
    seconds REAL,
    time REAL NOT NULL,
    CHECK ((state = 'given') = (answer IS NOT NULL)),
    CHECK ((state = 'undone') = (undoes IS NOT NULL))
);

-- Forced triplets are numbered after the other screens. An anchored one now marks the farther item.
INSERT INTO screens_5
SELECT id, kind, items, examples, NULL, participant, repeats, nullif(forecast, '[]'), audit, time FROM screens;
INSERT INTO screens_5
SELECT id + last, kind, json_array(first, second, third), kind = 'anchored', NULL, participant, repeats + last,
    iif(kind = 'anchored' AND forecast IS NOT NULL,
        json_array(0, json_extract(forecast, '$[2]'), json_extract(forecast, '$[1]')), forecast),
    NULL, time
FROM questions, (SELECT coalesce(max(id), 0) AS last FROM screens) ORDER BY id;

-- An answer's new number is the sum of the last numbers that the two tables had once it was written.
-- That keeps their order, and lets the two numbers that a statement or a link holds be added up too.
CREATE INDEX screen_answers_in_order ON screen_answers (after_answer, id);
CREATE TEMP TABLE forced_ids (old INTEGER PRIMARY KEY, new INTEGER);
INSERT INTO forced_ids
SELECT id, id + coalesce((SELECT later.id FROM screen_answers AS later WHERE after_answer < answers.id
    ORDER BY after_answer DESC, later.id DESC LIMIT 1), 0) FROM answers;

INSERT INTO answers_5
SELECT new, question + (SELECT coalesce(max(id), 0) FROM screens), kind, json_array(first, second, third),
    kind = 'anchored', NULL, '[' || iif(kind = 'anchored', 3 - choice, choice) || ']', NULL, state,
    (SELECT new FROM forced_ids WHERE old = undoes), participant, source, seconds, time
FROM answers JOIN forced_ids ON old = id ORDER BY id;
INSERT INTO answers_5
SELECT id + after_answer, screen, kind, items, examples, NULL, odd,
    (SELECT nullif(json_group_array(shown.value), '[]') FROM screens, json_each(screens.items) AS shown
        WHERE screens.id = reply.screen AND reply.state = 'given'
        AND shown.value NOT IN (SELECT value FROM json_each(reply.items))),
    state, (SELECT id + after_answer FROM screen_answers WHERE id = reply.undoes), participant, source, seconds, time
FROM screen_answers AS reply ORDER BY id;

UPDATE statements SET after_answer = after_answer + after_screen_answer;
ALTER TABLE statements DROP COLUMN after_screen_answer;
UPDATE links SET after_answer = after_answer + after_screen_answer;
ALTER TABLE links DROP COLUMN after_screen_answer;

-- A merge of two people lists the rows that it moved, so that it can be taken back.
UPDATE people_changes SET detail = json_set(
    json_remove(detail, '$.rows."questions.participant"', '$.rows."screen_answers.participant"'),
    '$.rows."screens.participant"', json((SELECT json_group_array(moved) FROM (
        SELECT value AS moved FROM json_each(detail, '$.rows."screens.participant"')
        UNION ALL SELECT value + (SELECT coalesce(max(id), 0) FROM screens)
        FROM json_each(detail, '$.rows."questions.participant"')))),
    '$.rows."answers.participant"', json((SELECT json_group_array(moved) FROM (
        SELECT new AS moved FROM json_each(detail, '$.rows."answers.participant"') JOIN forced_ids ON old = value
        UNION ALL SELECT reply.id + after_answer FROM json_each(detail, '$.rows."screen_answers.participant"')
        JOIN screen_answers AS reply ON reply.id = value))))
WHERE action = 'merge';

-- The flags of `hke ask`. Where none were kept, the questions that were asked show how the study went.
UPDATE settings SET value = json_set(value, '$.together', NULL)
WHERE key = 'asking' AND json_extract(value, '$.format') = 1 AND NOT json_extract(value, '$.together');
UPDATE settings SET value = json_remove(value, '$.format') WHERE key = 'asking';
INSERT OR IGNORE INTO settings
SELECT 'asking', json_object(
    'kind', iif(forced = 'anchored' OR began = '1', coalesce(forced, 'odd_one_out'), 'screens'),
    'worded_for', coalesce(forced, (SELECT 'screens' FROM screens)))
FROM (SELECT (SELECT kind FROM questions ORDER BY id DESC LIMIT 1) AS forced,
    (SELECT value FROM settings WHERE key = 'first_format') AS began)
WHERE began IS NOT NULL;

-- Without an index on a column that refers to it, dropping a table takes quadratic time.
CREATE INDEX questions_by_repeats ON questions (repeats);
CREATE INDEX screens_by_repeats ON screens (repeats);
DROP TABLE forced_ids;
DROP TABLE lessons;
DROP TABLE answers;
DROP TABLE screen_answers;
DROP TABLE questions;
DROP TABLE screens;
ALTER TABLE screens_5 RENAME TO screens;
ALTER TABLE answers_5 RENAME TO answers;

CREATE INDEX screens_by_participant ON screens (participant);
CREATE INDEX answers_by_participant ON answers (participant);
CREATE INDEX answers_by_screen ON answers (screen) WHERE screen IS NOT NULL;
CREATE INDEX answers_by_undoes ON answers (undoes) WHERE undoes IS NOT NULL;
CREATE INDEX unsure_answers ON answers (id) WHERE unsure IS NOT NULL;

-- The answers and skips that were not taken back.
CREATE VIEW replies AS SELECT * FROM answers AS reply
WHERE state != 'undone' AND NOT EXISTS (SELECT 1 FROM answers WHERE undoes = reply.id);

-- For a check, the label that stood over it on the page, as JSON: empty if it had none, NULL off the page.
ALTER TABLE answers ADD COLUMN heading TEXT;
CREATE INDEX headed_answers ON answers (id) WHERE heading IS NOT NULL;

-- The labels that were last shown hold until the next answer. Formats 1 and 2 kept no tree, only the edits.
INSERT INTO trees SELECT '', '{"parent":[-1],"node_of_item":[],"id":[0],"last_id":0}'
WHERE EXISTS (SELECT 1 FROM statements) AND NOT EXISTS (SELECT 1 FROM trees);
INSERT OR IGNORE INTO trees SELECT DISTINCT participant, tree FROM statements,
    (SELECT tree FROM trees WHERE json_array_length(tree, '$.node_of_item') = 0);
UPDATE trees SET tree = json_set(tree, '$.position', json_array(
    (SELECT coalesce(max(id), 0) FROM answers),
    (SELECT coalesce(max(id), 0) FROM statements),
    (SELECT coalesce(max(id), 0) FROM people_changes)));

-- A further answer that was given on the screen of this one, and is taken back with it.
ALTER TABLE answers ADD COLUMN part_of INTEGER REFERENCES answers;
-- The reply that was taken back, for which this screen asks again.
ALTER TABLE screens ADD COLUMN reopens INTEGER REFERENCES answers;
