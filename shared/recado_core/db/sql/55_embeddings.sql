-- The embeddings of search by meaning, and what tells the search processes that their copies are out of date.

CREATE VIEW message_embedding AS
SELECT id, chat_id, sender_id, from_me, at, serial, start, bits FROM embedding JOIN message ON id = message_id;
CREATE VIEW agent.message_embedding AS
SELECT * FROM public.message_embedding WHERE NOT (SELECT chats FROM unseen) @> chat_id;

CREATE VIEW unembedded_message AS
SELECT id, chat_id, sender_id, from_me, at FROM message
WHERE id > (SELECT queued_up_to FROM embedding_state) AND terms <> ''
UNION ALL
SELECT id, chat_id, sender_id, from_me, message.at FROM embedding_queue JOIN message ON id = message_id;
CREATE VIEW agent.unembedded_message AS
SELECT * FROM public.unembedded_message WHERE NOT (SELECT chats FROM unseen) @> chat_id;

-- A copy stays true, but for higher serials and further `removed`, while `version` and `visibility` are the same.
-- Emptying the table gives it a new file.
CREATE VIEW embedding_head AS
SELECT concat_ws(' ', invalidated_by, pg_relation_filenode('public.embedding')) AS version, '' AS visibility,
    (SELECT coalesce(min(serial), 0) FROM embedding) AS first_serial,
    (SELECT coalesce(max(serial), 0) FROM embedding) AS last_serial,
    (SELECT coalesce(max(id), 0) FROM chat) AS last_chat, removed
FROM embedding_state;
CREATE VIEW agent.embedding_head AS
SELECT version, (SELECT md5(chats::text) FROM unseen) AS visibility, first_serial, last_serial, last_chat, removed
FROM public.embedding_head;

CREATE FUNCTION invalidate_embedding_copies() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public AS $$
BEGIN
    UPDATE embedding_state SET invalidated_by = pg_current_xact_id(), removed = '{}'
    WHERE invalidated_by IS DISTINCT FROM pg_current_xact_id() AND EXISTS (SELECT FROM gone);
    RETURN NULL;
END $$;
-- A merge gives messages another chat or sender.
CREATE TRIGGER invalidate_embedding_copies AFTER DELETE ON chat REFERENCING OLD TABLE AS gone
FOR EACH STATEMENT EXECUTE FUNCTION invalidate_embedding_copies();

-- A cascade comes here once for each message. So a long list is not kept: copies are invalidated instead.
CREATE FUNCTION note_removed_embeddings() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public AS $$
BEGIN
    IF EXISTS (SELECT FROM gone) THEN
        UPDATE embedding_state SET removed = removed || ARRAY(SELECT DISTINCT message_id FROM gone)
        WHERE invalidated_by IS DISTINCT FROM pg_current_xact_id();
        UPDATE embedding_state SET invalidated_by = pg_current_xact_id(), removed = '{}'
        WHERE cardinality(removed) > 200;
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER note_removed AFTER DELETE ON embedding REFERENCING OLD TABLE AS gone
FOR EACH STATEMENT EXECUTE FUNCTION note_removed_embeddings();

-- For messages whose words changed: drops their embeddings at once, and queues those that still have words.
CREATE FUNCTION reset_embeddings(numbers bigint[]) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public AS $$
DECLARE
    known bigint[] := ARRAY(
        SELECT number FROM unnest(numbers) AS number WHERE number <= (SELECT queued_up_to FROM embedding_state)
    );
BEGIN
    IF known <> '{}' THEN
        DELETE FROM embedding WHERE message_id = ANY (known);
        DELETE FROM embedding_queue WHERE message_id = ANY (known);
        INSERT INTO embedding_queue SELECT id, at FROM message WHERE id = ANY (known) AND terms <> '';
    END IF;
END $$;

GRANT EXECUTE ON FUNCTION reset_embeddings TO recado_ingest, recado_worker, recado_console;
GRANT SELECT, INSERT, UPDATE, DELETE ON embedding, embedding_queue, embedding_state TO recado_worker;
GRANT SELECT ON unembedded_message TO recado_worker;
