-- All that an agent can see. Hiding and token scopes are enforced here, and nowhere else.
-- These are plain views: row-level security and barrier views would turn an indexed search into a full scan.
-- Each has a namesake in schema public, so one query serves the agent and the owner.

GRANT USAGE ON SCHEMA agent TO recado_mcp, recado_guard;

-- The token that this connection acts as (recado_core.tokens.act_as), if it is valid.
CREATE VIEW agent.token AS
SELECT id, name, reads, writes FROM public.token
WHERE digest = current_setting('recado.token', true) AND revoked_at IS NULL;

-- Hidden and forgotten numbers whose LID we lack. A message that came by LID alone would not be known as theirs.
CREATE VIEW number_without_lid AS
SELECT chat.id AS chat_id, chat.jid, hidden, message_count, look_up_after
FROM (SELECT * FROM chat WHERE hidden UNION ALL SELECT * FROM chat WHERE forgotten_at IS NOT NULL AND NOT hidden) chat,
    LATERAL (
        SELECT max(look_up_after) AS look_up_after FROM address WHERE chat_id = chat.id
        HAVING NOT bool_or(is_lid(jid))
    ) addresses
WHERE is_phone(chat.jid);

-- Until WhatsApp has been asked about a hidden number, any later chat that is known by LID alone may be theirs.
CREATE VIEW withheld_chat AS
SELECT id, message_count FROM chat
WHERE id > (SELECT min(chat_id + 0) FROM number_without_lid WHERE hidden AND look_up_after IS NULL) AND is_lid(jid);
CREATE VIEW agent.withholding AS SELECT EXISTS (SELECT FROM withheld_chat WHERE message_count > 0) AS is_withholding;

CREATE FUNCTION postpone_look_up(number_jid text, until timestamptz) RETURNS void
SECURITY DEFINER SET search_path = public, pg_temp
BEGIN ATOMIC UPDATE public.address SET look_up_after = until WHERE jid = number_jid; END;
GRANT SELECT ON number_without_lid TO recado_guard;
GRANT EXECUTE ON FUNCTION postpone_look_up TO recado_guard;

-- The one rule: an agent does not see hidden chats, nor those outside its token's scope; with no token, none.
-- As ranges of ids, it costs the same however many chats there are, and the planner takes it to exclude few rows.
CREATE VIEW unseen AS
SELECT (SELECT coalesce(range_agg(int4range(id, id, '[]')), '{}') FROM chat WHERE hidden)
+ (SELECT coalesce(range_agg(int4range(id, id, '[]')), '{}') FROM withheld_chat) + coalesce(
    (
        SELECT CASE WHEN reads IS NULL THEN '{}' ELSE '{(,)}' - (
            SELECT range_agg(int4range(chat_id, chat_id, '[]')) FROM address WHERE jid = ANY (reads)
        ) END
        FROM agent.token
    ),
    '{(,)}'
) AS chats;

CREATE VIEW agent.chat AS SELECT * FROM public.chat WHERE NOT (SELECT chats FROM unseen) @> id;
CREATE VIEW agent.address AS SELECT * FROM public.address WHERE NOT (SELECT chats FROM unseen) @> chat_id;
CREATE VIEW agent.message AS SELECT * FROM public.message WHERE NOT (SELECT chats FROM unseen) @> chat_id;
CREATE VIEW agent.reaction AS SELECT * FROM public.reaction WHERE NOT (SELECT chats FROM unseen) @> chat_id;
CREATE VIEW agent.full_message AS SELECT * FROM public.full_message WHERE NOT (SELECT chats FROM unseen) @> chat_id;
CREATE VIEW agent.bridge AS SELECT * FROM public.bridge;
CREATE VIEW agent.outage AS SELECT * FROM public.outage;

-- A scoped token also learns who speaks in its groups, but nothing of their own chats. No token learns who is hidden.
CREATE VIEW agent.person AS
SELECT id, jid, is_self, saved_name, name, name_key FROM public.person
WHERE CASE
    WHEN NOT (SELECT chats FROM unseen) @> id THEN true
    WHEN is_self THEN EXISTS (SELECT FROM agent.token)
    WHEN hidden THEN false
    ELSE EXISTS (SELECT FROM agent.message WHERE sender_id = person.id AND sender_id <> chat_id OFFSET 0)
END;

CREATE VIEW agent.person_address AS
SELECT * FROM public.address WHERE EXISTS (SELECT FROM agent.person WHERE id = chat_id OFFSET 0);

CREATE VIEW agent.media AS SELECT * FROM public.media WHERE EXISTS (SELECT FROM agent.message WHERE id = message_id);

-- The counts leave out what the token does not see.
CREATE VIEW agent.speech_status AS
SELECT state, engine, model, percent, reason, CASE WHEN (SELECT isempty(chats) FROM unseen) THEN waiting ELSE (
    SELECT count(*) FROM public.attachment
    WHERE state = 'waiting' AND media_type = 'audio' AND EXISTS (SELECT FROM agent.message WHERE id = message_id OFFSET 0)
) END AS waiting
FROM public.speech_status;

CREATE VIEW agent.dead_letter_count AS
SELECT count(*) FROM public.dead_letter LEFT JOIN public.address ON jid = chat_jid
WHERE NOT (SELECT chats FROM unseen) @> coalesce(chat_id, 0);

-- How far the archive has got, for cursors. It tells no more than the gaps in message numbers do.
CREATE VIEW agent.archive_head AS
SELECT coalesce(max(change), 0) AS change, coalesce(max(id), 0) AS number, now() AS at,
    (SELECT last_value FROM public.change_number) AS last_given
FROM public.message;

-- It takes an address, since a first message goes to someone who has no chat yet.
CREATE FUNCTION agent.may_write(recipient text) RETURNS boolean STABLE SECURITY DEFINER SET search_path = public
BEGIN ATOMIC
    WITH aliases AS (
        SELECT recipient AS jid
        UNION SELECT alias.jid FROM address JOIN address alias USING (chat_id) WHERE address.jid = recipient
    )
    SELECT EXISTS (
        SELECT FROM agent.token
        WHERE (reads IS NULL OR reads && ARRAY(SELECT jid FROM aliases))
            AND (writes IS NULL OR writes && ARRAY(SELECT jid FROM aliases))
    ) AND NOT EXISTS (
        SELECT FROM address JOIN chat ON chat.id = chat_id WHERE key = (SELECT match_key(recipient)) AND hidden
    );
END;

-- With no days, until they write again. False if the token may not write to that chat.
CREATE FUNCTION agent.dismiss_follow_up(chat_id int, days int) RETURNS boolean SECURITY DEFINER SET search_path = public
BEGIN ATOMIC
    WITH dismissed AS (
        UPDATE chat SET
            dismissed_at = least(coalesce(last_in_at, 'epoch'), now()),
            dismissed_after = (SELECT max(id) FROM message),
            dismissed_until = now() + make_interval(days => days)
        WHERE id = dismiss_follow_up.chat_id AND agent.may_write(jid) RETURNING id
    )
    SELECT EXISTS (SELECT FROM dismissed);
END;

CREATE FUNCTION agent.ask_for_media(number bigint) RETURNS void SECURITY DEFINER SET search_path = public
BEGIN ATOMIC
    SELECT request_media(id) FROM agent.message WHERE id = number;
END;

GRANT EXECUTE ON FUNCTION agent.may_write TO recado_guard;
GRANT EXECUTE ON FUNCTION agent.dismiss_follow_up, agent.ask_for_media TO recado_mcp;
