-- Messages and people as the owner reads them. Each view has a namesake in schema agent.

-- Those who can be named as the author of a message, a reaction or a quotation.
CREATE VIEW person AS SELECT * FROM chat WHERE NOT is_group;

CREATE VIEW person_address AS SELECT * FROM address;

-- Whether this connection may read a quotation from another chat: the owner always, a token if it sees that chat.
CREATE FUNCTION may_quote(chat_id int) RETURNS boolean STABLE SECURITY DEFINER SET search_path = public
LANGUAGE plpgsql AS $$
BEGIN
    RETURN coalesce(current_setting('recado.token', true), '') = '' OR NOT (SELECT chats FROM unseen) @> chat_id;
END $$;
GRANT EXECUTE ON FUNCTION may_quote TO recado_worker, recado_mcp, recado_guard, recado_console;

-- A message with all that its line shows. It holds no key or link to media.
CREATE VIEW full_message AS
SELECT message.id, change, at, chat_id, sender_id, message.from_me, forwarded, message.kind, origin, message.text, detail,
    edited_at IS NOT NULL AS edited, edit_unreadable, deleted_at IS NOT NULL AS deleted,
    file_name, seconds, mime, size, media.status AS media_status, media.transcript, media.is_uncertain,
    quote_id IS NOT NULL AS is_reply, original.id AS quote_number, original.kind AS quote_kind,
    original.deleted AS quote_deleted, original.from_me AS quote_from_me,
    CASE WHEN original.id IS NULL THEN quote_sender_id ELSE original.author END AS quote_sender_id,
    quoted.words AS quote_text, original.is_uncertain AS quote_is_uncertain,
    CASE WHEN strpos(message.text, '@') > 0 OR strpos(quoted.words, '@') > 0 THEN (
        SELECT json_agg(json_build_array(digits[1], person.id, person.hidden))
        FROM (SELECT DISTINCT regexp_matches(concat_ws(' ', message.text, quoted.words), '@(\d{6,20})', 'g') AS digits) found,
        LATERAL (
            SELECT id, hidden FROM address JOIN chat ON chat.id = address.chat_id
            WHERE address.jid IN (lid_jid(digits[1]), phone_jid(digits[1])) LIMIT 1
        ) person
    ) END AS mentions,
    CASE WHEN message.mentions IS NOT NULL THEN (
        SELECT json_agg(json_build_array(tagged, person.id, person.hidden)) FROM unnest(message.mentions) tagged
        LEFT JOIN LATERAL (
            SELECT id, hidden FROM address JOIN chat ON chat.id = address.chat_id
            WHERE address.key = (SELECT match_key(tagged)) AND (address.jid = tagged OR hidden) ORDER BY hidden DESC LIMIT 1
        ) person ON true
    ) END AS mentioned,
    CASE WHEN message.kind = 'album' OR detail ? 'album' THEN
        left(md5(concat_ws(' ', chat_id, sender_id, message.from_me, coalesce(detail ->> 'album', wa_id))), 16)
    END AS album,
    (
        SELECT json_agg(json_build_array(emoji, reaction.from_me, reaction.sender_id))
        FROM reaction WHERE (reaction.chat_id, target) = (message.chat_id, wa_id) AND emoji <> ''
    ) AS reactions
FROM message
LEFT JOIN LATERAL (
    SELECT file_name, seconds, mime, size, status, is_uncertain, CASE WHEN status = 'transcript' THEN text END AS transcript
    FROM media WHERE message_id = message.id AND message.kind <> 'text' OFFSET 0
) media ON true
LEFT JOIN LATERAL (
    SELECT id, kind, from_me, sender_id AS author, deleted_at IS NOT NULL AS deleted,
        CASE WHEN text <> '' THEN text ELSE its_file.words END AS words, its_file.is_uncertain
    FROM message quoted
    LEFT JOIN LATERAL (
        SELECT CASE WHEN status = 'transcript' THEN text ELSE file_name END AS words,
            status = 'transcript' AND is_uncertain AS is_uncertain
        FROM public.media WHERE message_id = quoted.id AND quoted.text = '' OFFSET 0
    ) its_file ON true
    WHERE (quoted.chat_id, quoted.wa_id) = (coalesce(message.quote_chat_id, message.chat_id), message.quote_id)
        AND message.quote_id IS NOT NULL AND message.quote_text IS NULL
        AND (message.quote_chat_id IS NULL OR may_quote(message.quote_chat_id))
    -- Anyone in a group can reuse an id, so the author whom the reply names comes first.
    ORDER BY coalesce(quoted.sender_id = message.quote_sender_id, quoted.from_me) DESC, quoted.id LIMIT 1
) original ON true,
LATERAL (
    SELECT CASE WHEN quote_chat_id IS NULL OR may_quote(quote_chat_id) THEN left(coalesce(original.words, quote_text), 400) END AS words
) quoted;

GRANT SELECT ON person, person_address, full_message TO recado_worker;
