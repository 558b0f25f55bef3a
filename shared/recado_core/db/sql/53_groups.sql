-- Groups' members and polls' votes. Each view has a namesake in schema agent.

GRANT SELECT, INSERT, UPDATE, DELETE ON member, vote TO recado_ingest, recado_worker;

CREATE VIEW membership AS
SELECT chat_id, person_id, has_left, coalesce((
    SELECT is_admin FROM admin_change
    WHERE (chat_id, person_id) = (member.chat_id, member.person_id) ORDER BY at DESC LIMIT 1
), false) AS is_admin
FROM member;
GRANT SELECT ON membership TO recado_ingest, recado_worker;

CREATE VIEW poll AS
SELECT id, chat_id,
    (
        SELECT json_agg(json_build_array(choices, from_me, sender_id) ORDER BY at, sender_id)
        FROM vote WHERE (vote.chat_id, target) = (message.chat_id, wa_id) AND choices IS DISTINCT FROM '{}'
    ) AS votes,
    ARRAY(
        SELECT text FROM message added
        WHERE (added.chat_id, added.quote_id) = (message.chat_id, message.wa_id)
            AND added.detail ->> 'notice' = 'poll_option' AND text <> ''
        LIMIT 100
    ) AS added_options
FROM message;
GRANT SELECT ON poll TO recado_worker;

-- People are named only through agent.person, which leaves out those whom a token may not know.
CREATE VIEW agent.membership AS SELECT * FROM public.membership WHERE NOT (SELECT chats FROM unseen) @> chat_id;
CREATE VIEW agent.poll AS SELECT * FROM public.poll WHERE NOT (SELECT chats FROM unseen) @> chat_id;

-- Whether a poll was deleted, or has disappeared for good. Anyone in a group can reuse an id, so all must have.
CREATE FUNCTION is_poll_gone(chat int, target text) RETURNS boolean STABLE LANGUAGE plpgsql AS $$
BEGIN
    RETURN (
        SELECT bool_and(deleted_at IS NOT NULL OR (
            kind = 'disappeared' AND NOT EXISTS (SELECT FROM expired_content WHERE message_id = id)
        ))
        FROM message WHERE (chat_id, wa_id) = (chat, target)
    );
END $$;
GRANT EXECUTE ON FUNCTION is_poll_gone TO recado_ingest, recado_worker, recado_console;

-- Votes go with their poll, since its options could be guessed from them.
CREATE FUNCTION drop_votes() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF is_poll_gone(OLD.chat_id, OLD.wa_id) IS NOT false THEN
        DELETE FROM vote WHERE (chat_id, target) = (OLD.chat_id, OLD.wa_id);
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER drop_votes AFTER DELETE OR UPDATE OF kind, deleted_at ON message
FOR EACH ROW WHEN (OLD.kind = 'poll') EXECUTE FUNCTION drop_votes();
