-- Attachments: asking for them, and reading them.

-- Start whichever step this attachment lacks. Call it under the archive's lock.
CREATE FUNCTION want_media(message bigint, priority int) RETURNS void BEGIN ATOMIC
    UPDATE attachment SET state = 'waiting'
    WHERE message_id = message AND state IN ('unasked', 'in_group', 'too_old');
    SELECT CASE
        WHEN on_disk THEN enqueue(CASE WHEN has_sound THEN 'transcribe' ELSE 'extract' END, encode(sha256, 'hex'), priority, message)
        ELSE enqueue('download', message_id::text, priority, message)
    END
    FROM attachment LEFT JOIN file USING (sha256) WHERE message_id = message AND state = 'waiting' AND outcome IS NULL;
END;

-- The same, for someone who is waiting for the answer. It checks no permission: the agent's wrapper does.
-- What could not be fetched or read gets another try once a day, since the fault may have passed.
CREATE FUNCTION request_media(message bigint) RETURNS void BEGIN ATOMIC
    SELECT pg_advisory_xact_lock(hashtext('archive'));
    WITH retried AS (
        UPDATE file SET outcome = NULL, fetched_at = now()
        WHERE sha256 = (SELECT sha256 FROM attachment WHERE message_id = message)
            AND outcome = 'failed' AND fetched_at < now() - interval '1 day'
        RETURNING sha256
    )
    UPDATE attachment SET state = 'waiting' WHERE sha256 IN (TABLE retried);
    UPDATE attachment SET state = 'waiting'
    WHERE message_id = message AND state IN ('expired', 'failed') AND given_up_at < now() - interval '1 day';
    SELECT want_media(message, 0);
END;

-- With its last attachment a file's transcript goes at once, and its bytes soon after.
CREATE FUNCTION drop_unused_files() RETURNS trigger LANGUAGE plpgsql SET search_path = public AS $$
DECLARE
    unused bytea;
BEGIN
    FOR unused IN DELETE FROM file WHERE sha256 = ANY (ARRAY(SELECT sha256 FROM removed))
        AND NOT EXISTS (SELECT FROM attachment WHERE sha256 = file.sha256)
        RETURNING CASE WHEN on_disk THEN sha256 END
    LOOP
        PERFORM enqueue('erase', encode(unused, 'hex'), 3) WHERE unused IS NOT NULL;
    END LOOP;
    RETURN NULL;
END $$;
CREATE TRIGGER drop_unused AFTER DELETE ON attachment REFERENCING OLD TABLE AS removed
FOR EACH STATEMENT EXECUTE FUNCTION drop_unused_files();

CREATE VIEW speech_status AS
SELECT CASE WHEN state <> 'off' AND beat_at < now() - interval '1 minute' THEN 'stopped' ELSE state END AS state,
    engine, model, percent, reason,
    (SELECT count(*) FROM attachment WHERE state = 'waiting' AND media_type = 'audio') AS waiting
FROM speech_engine;

-- An attachment as readers need it: its text, or in `status` why it has none. It holds no key.
CREATE VIEW media AS
SELECT message_id, media_type, mime, file_name, seconds, coalesce(file.size, attachment.size) AS size, sha256,
    coalesce(on_disk, false) AS on_disk, is_cut, language, engine, model,
    CASE WHEN outcome = 'transcript' OR media_type = 'document' THEN text END AS text,
    CASE
        WHEN outcome IS NOT NULL AND media_type = 'audio' AND NOT has_sound THEN 'failed'
        WHEN outcome = 'document' AND media_type <> 'document' THEN 'failed'
        WHEN outcome IS NOT NULL THEN outcome
        WHEN state = 'waiting' AND coalesce(has_sound, media_type IN ('audio', 'video')) THEN (
            SELECT CASE WHEN state IN ('off', 'paused') THEN state ELSE 'waiting' END FROM speech_engine
        )
        ELSE state
    END AS status
FROM attachment LEFT JOIN file USING (sha256);

GRANT SELECT, INSERT, UPDATE, DELETE ON attachment, file TO recado_ingest, recado_worker;
GRANT EXECUTE ON FUNCTION want_media, request_media TO recado_ingest, recado_worker, recado_console;
GRANT SELECT ON speech_engine TO recado_ingest;
GRANT SELECT, UPDATE ON speech_engine TO recado_worker;
GRANT SELECT, INSERT, UPDATE, DELETE ON vocabulary TO recado_worker;
GRANT SELECT ON media TO recado_worker;
GRANT SELECT ON speech_status TO recado_worker, recado_mcp, recado_guard;
