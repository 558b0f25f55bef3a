-- Kept and disappeared messages, quotations from other chats, and calls stored once.

-- "Keep in chat", and its undoing. The latest for a target counts, and it needs no message yet.
CREATE TABLE keep (
    chat_id int NOT NULL REFERENCES chat,
    target text NOT NULL,
    from_me boolean NOT NULL,
    sender_id int REFERENCES chat,
    at timestamptz NOT NULL,
    is_kept boolean NOT NULL,
    CONSTRAINT keep_identity UNIQUE NULLS NOT DISTINCT (chat_id, target, from_me, sender_id)
);
CREATE INDEX keep_by_sender ON keep (sender_id);

-- What a disappeared message said, which no reader sees. It lasts only while a keep may still be on its way.
CREATE TABLE expired_content (
    message_id bigint PRIMARY KEY REFERENCES message ON DELETE CASCADE,
    held_at timestamptz NOT NULL DEFAULT now(),
    event text NOT NULL -- a recado_core.events.Message
);

ALTER TABLE message ADD COLUMN quote_chat_id int; -- where the quoted message is, if not in this chat
CREATE INDEX message_quoting_elsewhere ON message (quote_chat_id) WHERE quote_chat_id IS NOT NULL; -- for each merge
CREATE INDEX message_copying_elsewhere ON message (quote_chat_id, quote_id)
WHERE quote_chat_id IS NOT NULL AND quote_text IS NOT NULL;

-- A private reply to a group message was stored with a copy of it, and no word of the group.
UPDATE message reply SET quote_chat_id = original.chat_id,
    quote_text = CASE WHEN original.kind = 'undecryptable' AND original.deleted_at IS NULL THEN reply.quote_text END
FROM message original
WHERE reply.quote_text IS NOT NULL AND original.wa_id = reply.quote_id AND original.chat_id <> reply.chat_id;
UPDATE message SET quote_chat_id = amendment.chat_id, quote_text = NULL
FROM amendment WHERE quote_text IS NOT NULL AND is_deletion AND target = quote_id AND amendment.chat_id <> message.chat_id;
-- With the original gone, a copy is dropped if it may be from a group that was forgotten or whose messages disappear,
-- and is hidden with a hidden group in which that person has spoken.
UPDATE message reply SET quote_text = NULL
WHERE quote_text <> '' AND quote_chat_id IS NULL AND NOT (SELECT is_group FROM chat WHERE id = reply.chat_id) AND EXISTS (
    SELECT FROM chat WHERE is_group AND (forgotten_at IS NOT NULL OR (timer > 0 AND (last_at IS NULL OR EXISTS (
        SELECT FROM message WHERE sender_id = reply.chat_id AND sender_id <> chat_id AND chat_id = chat.id
    ))))
);
UPDATE message reply SET quote_chat_id = spoken.chat_id
FROM (
    SELECT sender_id, min(chat_id) AS chat_id FROM message
    WHERE chat_id IN (SELECT id FROM chat WHERE is_group AND hidden) GROUP BY sender_id
) spoken
WHERE quote_text <> '' AND quote_chat_id IS NULL AND reply.chat_id = spoken.sender_id;

-- A call was stored under both its ids. Two calls cannot start within five seconds, and the better-known one stays.
WITH dropped AS (
    DELETE FROM message one USING message other
    WHERE one.kind = 'call' AND other.kind = 'call' AND (one.chat_id, one.from_me) = (other.chat_id, other.from_me)
        AND 'import' NOT IN (one.origin, other.origin)
        AND other.at BETWEEN one.at - interval '5 seconds' AND one.at + interval '5 seconds'
        AND (other.detail ->> 'outcome' = 'answered', other.detail ->> 'outcome' <> 'incoming', one.id)
            > (one.detail ->> 'outcome' = 'answered', one.detail ->> 'outcome' <> 'incoming', other.id)
    RETURNING one.chat_id
)
UPDATE chat SET message_count = message_count - gone.count
FROM (SELECT chat_id, count(*) FROM dropped GROUP BY chat_id) gone WHERE id = gone.chat_id;
