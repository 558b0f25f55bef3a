-- What importing and forgetting need.

-- Imported rows that wait for their real id, or their author: see recado_core.archive.twins.
CREATE INDEX message_unconfirmed ON message (chat_id, at)
WHERE wa_id LIKE 'export:%' OR (origin = 'import' AND sender_id IS NULL AND NOT from_me);

-- The chats under this address or another spelling of its number. It is narrower than match_key, since it decides
-- what is erased: a Brazilian landline is not the mobile that has a 9 before the same digits.
CREATE FUNCTION chats_spelled_like(address_given text) RETURNS SETOF int STABLE BEGIN ATOMIC
    SELECT chat_id FROM address
    WHERE key = (SELECT match_key(address_given)) AND (jid = address_given OR key !~ '^55\d\d[0-5]\d{7}@');
END;

-- What a chat that is new under this address inherits.
CREATE FUNCTION tombstone_for(address_given text) RETURNS timestamptz STABLE LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT max((SELECT forgotten_at FROM chat WHERE id = spelled)) FROM chats_spelled_like(address_given) spelled);
END $$;

GRANT EXECUTE ON FUNCTION chats_spelled_like, tombstone_for TO recado_ingest, recado_worker, recado_console;
