-- The archive's counters and index upkeep. Every write to it holds one lock (recado_core.archive.writing).

-- New terms wait in an unsorted list, which speeds a history sync but must be read through for every searched word.
CREATE FUNCTION flush_gin_pending_list() RETURNS bigint LANGUAGE sql SECURITY DEFINER SET search_path = public
AS $$ SELECT gin_clean_pending_list('message_by_terms') $$;

-- Autovacuum can take a minute to notice a first history sync, and plans made for a near-empty archive read it all.
CREATE FUNCTION refresh_early_statistics() RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = public AS $$
BEGIN
    IF EXISTS (
        SELECT FROM pg_class
        WHERE oid = 'message'::regclass AND relpages < 1000 AND pg_relation_size(oid) / 8192 > 2 * relpages + 10
    ) THEN
        ANALYZE (SKIP_LOCKED) message, chat, address, reaction, attachment, file;
    END IF;
END $$;

GRANT EXECUTE ON FUNCTION flush_gin_pending_list, refresh_early_statistics TO recado_ingest;

CREATE FUNCTION count_new_messages() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE chat SET
        message_count = message_count + news.count,
        first_at = least(first_at, news.first),
        last_in_at = greatest(last_in_at, news.last_in),
        last_out_at = greatest(last_out_at, news.last_out)
    FROM (
        SELECT chat_id, count(*), min(at) AS first,
            max(at) FILTER (WHERE NOT from_me AND kind <> 'notice') AS last_in,
            max(at) FILTER (WHERE from_me AND kind <> 'notice') AS last_out
        FROM added GROUP BY chat_id
    ) news
    WHERE chat.id = news.chat_id;
    RETURN NULL;
END $$;
CREATE TRIGGER count_new AFTER INSERT ON message REFERENCING NEW TABLE AS added
FOR EACH STATEMENT EXECUTE FUNCTION count_new_messages();

-- Each time is looked up again only if a removed message held it, so a large chat is not read through.
CREATE FUNCTION count_removed_messages() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE chat SET
        message_count = message_count - gone.count,
        first_at = (SELECT min(at) FROM message WHERE chat_id = chat.id),
        last_in_at = CASE WHEN last_in_at <= gone.last THEN (
            SELECT max(at) FROM message WHERE chat_id = chat.id AND NOT from_me AND kind <> 'notice'
        ) ELSE last_in_at END,
        last_out_at = CASE WHEN last_out_at <= gone.last THEN (
            SELECT max(at) FROM message WHERE chat_id = chat.id AND from_me AND kind <> 'notice'
        ) ELSE last_out_at END
    FROM (SELECT chat_id, count(*), max(at) AS last FROM removed GROUP BY chat_id) gone
    WHERE chat.id = gone.chat_id;
    DELETE FROM reaction USING removed
    WHERE (reaction.chat_id, reaction.target) = (removed.chat_id, removed.wa_id)
        AND NOT EXISTS (SELECT FROM message WHERE (chat_id, wa_id) = (removed.chat_id, removed.wa_id));
    RETURN NULL;
END $$;
CREATE TRIGGER count_removed AFTER DELETE ON message REFERENCING OLD TABLE AS removed
FOR EACH STATEMENT EXECUTE FUNCTION count_removed_messages();

GRANT SELECT, INSERT, UPDATE, DELETE ON chat, address, admin_change, message, reaction, amendment, dead_letter,
    keep, expired_content
TO recado_ingest, recado_worker;

GRANT USAGE ON SEQUENCE change_number TO recado_ingest, recado_worker;
