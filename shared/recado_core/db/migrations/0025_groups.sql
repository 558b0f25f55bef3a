-- Groups' members and descriptions, and the votes in polls.

ALTER TABLE chat
    ADD COLUMN description text,
    ADD COLUMN described_at timestamptz,
    ADD COLUMN members_at timestamptz; -- of the latest whole list

-- That list, with the changes since. Admins are in admin_change.
CREATE TABLE member (
    chat_id int NOT NULL REFERENCES chat,
    person_id int NOT NULL REFERENCES chat,
    at timestamptz NOT NULL,
    has_left boolean NOT NULL,
    import_id int DEFAULT nullif(current_setting('recado.import', true), '')::int,
    PRIMARY KEY (chat_id, person_id)
);
CREATE INDEX member_by_person ON member (person_id);
CREATE INDEX member_by_import ON member (import_id) WHERE import_id IS NOT NULL;

-- Each voter's latest vote. It needs no poll yet: readers join on (chat_id, target).
CREATE TABLE vote (
    chat_id int NOT NULL REFERENCES chat,
    target text NOT NULL,
    from_me boolean NOT NULL,
    sender_id int REFERENCES chat,
    at timestamptz NOT NULL,
    choices text[], -- the SHA-256 of each option's name, in hex; empty: withdrawn; null: it could not be decrypted
    import_id int DEFAULT nullif(current_setting('recado.import', true), '')::int,
    CONSTRAINT vote_identity UNIQUE NULLS NOT DISTINCT (chat_id, target, from_me, sender_id)
);
CREATE INDEX vote_by_sender ON vote (sender_id);
CREATE INDEX vote_by_import ON vote (import_id) WHERE import_id IS NOT NULL;
CREATE INDEX message_adding_poll_option ON message (chat_id, quote_id) WHERE detail ->> 'notice' = 'poll_option';

UPDATE chat SET description = nullif(latest.text, ''), described_at = latest.at
FROM (
    SELECT DISTINCT ON (chat_id) chat_id, text, at FROM message
    WHERE kind = 'notice' AND detail ->> 'notice' = 'description' AND origin = 'live' ORDER BY chat_id, at DESC, id DESC
) latest
WHERE chat.id = latest.chat_id;

-- A vote was stored as a notice, without its choice.
INSERT INTO vote (chat_id, target, from_me, sender_id, at)
SELECT chat_id, quote_id, from_me, sender_id, max(at) FROM message
WHERE kind = 'notice' AND detail ->> 'notice' = 'poll_vote' AND quote_id IS NOT NULL
GROUP BY chat_id, quote_id, from_me, sender_id;
