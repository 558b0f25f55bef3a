-- A sender's claim of a hash is kept apart from the link to a file; downloads get budgets, and reach more attachments.

ALTER TABLE attachment
    ADD claimed_sha256 bytea, -- as the sender states it; `sha256` is now set only by this message's own bytes
    ADD needs_proof boolean NOT NULL DEFAULT false, -- it was linked on its claim, and its key has yet to bear that out
    DROP CONSTRAINT attachment_state_check,
    ADD CHECK (state IN (
        'new', 'unasked', 'in_group', 'too_old', 'over_quota', 'no_room', 'unapproved',
        'waiting', 'done', 'expired', 'failed', 'absent'
    ));
DROP INDEX attachment_to_hear;

UPDATE attachment SET
    claimed_sha256 = sha256,
    sha256 = (SELECT sha256 FROM file WHERE sha256 = attachment.sha256),
    state = CASE WHEN state IN ('unasked', 'in_group', 'too_old') THEN 'new' ELSE state END;

-- It was not recorded which message brought a file's bytes. So a sender's link is in doubt where several chats share
-- the file, or where it has neither key nor size. Without the bytes nothing can be proved: then the first that
-- could have fetched them keeps the link.
WITH link AS (
    SELECT message_id, sha256, chat_id, on_disk, from_me OR (origin = 'import' AND media_key IS NULL) AS is_trusted,
        media_key IS NULL AND origin <> 'import' AND attachment.size IS DISTINCT FROM file.size AS is_bare,
        min(chat_id) OVER same <> max(chat_id) OVER same AS is_shared,
        first_value(chat_id) OVER (
            same ORDER BY media_key IS NULL AND origin <> 'import', given_up_at IS NOT NULL, message_id
        ) AS first_chat
    FROM attachment JOIN file USING (sha256) JOIN message ON message.id = message_id
    WINDOW same AS (PARTITION BY sha256)
), unlinked AS (
    UPDATE attachment SET sha256 = NULL, needs_proof = true, state = 'waiting' FROM link
    WHERE attachment.message_id = link.message_id AND NOT is_trusted
        AND (is_bare OR (is_shared AND (on_disk OR chat_id <> first_chat)))
    RETURNING attachment.message_id
)
UPDATE message SET terms = '' WHERE id IN (TABLE unlinked); -- they may hold the transcript; the proof writes them anew

CREATE INDEX attachment_by_claim ON attachment (claimed_sha256);
CREATE INDEX attachment_unread ON attachment (state, message_id) WHERE state <> 'done';

-- The bytes that were downloaded unasked for a sender's messages of one day, junk included.
CREATE TABLE download_usage (
    sender_id int NOT NULL REFERENCES chat,
    day date NOT NULL,
    bytes bigint NOT NULL,
    PRIMARY KEY (sender_id, day)
);
