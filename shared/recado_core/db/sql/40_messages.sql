-- Messages and people as the owner reads them. Each view has a namesake in schema agent.

-- Those who can be named as the author of a message, a reaction or a quotation.
CREATE VIEW person AS SELECT * FROM chat WHERE NOT is_group;

CREATE VIEW person_address AS SELECT * FROM address;

-- A message with all that its line shows. It holds no key or link to media.
CREATE VIEW full_message AS
SELECT message.id, change, at, chat_id, sender_id, message.from_me, forwarded, message.kind, origin, message.text, detail,
    edited_at IS NOT NULL AS edited, edit_unreadable, deleted_at IS NOT NULL AS deleted,
    file_name, seconds, media.status AS media_status, media.transcript,
    quote_id IS NOT NULL AS is_reply, original.id AS quote_number, original.kind AS quote_kind,
    original.deleted AS quote_deleted, original.from_me AS quote_from_me,
    CASE WHEN original.id IS NULL THEN quote_sender_id ELSE original.author END AS quote_sender_id,
    left(coalesce(original.words, quote_text), 400) AS quote_text,
    CASE WHEN strpos(message.text, '@') > 0 OR strpos(coalesce(original.words, quote_text), '@') > 0 THEN (
        SELECT json_agg(json_build_array(digits[1], person.id, person.hidden))
        FROM regexp_matches(concat_ws(' ', message.text, original.words, quote_text), '@(\d{6,20})', 'g') AS digits,
        LATERAL (
            SELECT id, hidden FROM address JOIN chat ON chat.id = address.chat_id
            WHERE address.jid IN (digits[1] || '@lid', digits[1] || '@s.whatsapp.net') LIMIT 1
        ) person
    ) END AS mentions,
    (
        SELECT json_agg(json_build_array(emoji, reaction.from_me, reaction.sender_id))
        FROM reaction WHERE (reaction.chat_id, target) = (message.chat_id, wa_id) AND emoji <> ''
    ) AS reactions
FROM message
LEFT JOIN LATERAL (
    SELECT file_name, seconds, status, CASE WHEN status = 'transcript' THEN text END AS transcript
    FROM media WHERE message_id = message.id AND message.kind <> 'text' OFFSET 0
) media ON true
LEFT JOIN LATERAL (
    SELECT id, kind, from_me, sender_id AS author, deleted_at IS NOT NULL AS deleted,
        CASE WHEN text <> '' THEN text ELSE (
            SELECT CASE WHEN status = 'transcript' THEN text ELSE file_name END FROM public.media
            WHERE message_id = quoted.id
        ) END AS words
    FROM message quoted
    WHERE (quoted.chat_id, quoted.wa_id) = (message.chat_id, message.quote_id)
        AND message.quote_id IS NOT NULL AND message.quote_text IS NULL
    -- Anyone in a group can reuse an id, so the author whom the reply names comes first.
    ORDER BY coalesce(quoted.sender_id = message.quote_sender_id, quoted.from_me) DESC, quoted.id LIMIT 1
) original ON true;

GRANT SELECT ON person, person_address, full_message TO recado_worker;
