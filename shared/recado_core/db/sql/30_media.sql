-- Attachments: asking for them, and reading them.

-- When a download link's signature runs out, if it says: its `oe` is Unix seconds in hexadecimal.
CREATE FUNCTION link_expiry(direct_path text) RETURNS timestamptz IMMUTABLE
RETURN to_timestamp(('x' || lpad(substring(direct_path FROM '[?&]oe=([0-9A-Fa-f]{1,8})(?:&|$)'), 8, '0'))::bit(32)::bigint);

-- Start whichever step this attachment lacks. Call it under the archive's lock.
-- Sound that was not sent as audio is heard when idle (9), unless someone waits for it (0).
CREATE FUNCTION want_media(message bigint, priority int) RETURNS void BEGIN ATOMIC
    UPDATE attachment SET state = 'waiting'
    WHERE message_id = message AND state NOT IN ('waiting', 'done', 'expired', 'failed', 'absent');
    SELECT CASE
        WHEN on_disk IS NOT TRUE THEN enqueue('download', message_id::text, priority, message)
        WHEN NOT has_sound THEN enqueue('extract', encode(sha256, 'hex'), priority, message)
        ELSE enqueue(
            'transcribe', encode(sha256, 'hex'), CASE WHEN media_type = 'audio' OR priority = 0 THEN priority ELSE 9 END,
            message
        )
    END
    FROM attachment LEFT JOIN file USING (sha256)
    WHERE message_id = message AND state = 'waiting' AND outcome IS NULL;
    SELECT enqueue('extract', encode(sha256, 'hex'), priority, message)
    FROM attachment JOIN file USING (sha256) WHERE message_id = message AND is_unfinished;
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
    WHERE message_id = message AND state IN ('expired', 'failed')
        AND coalesce(given_up_at < now() - interval '1 day', true); -- null: it was never tried
    SELECT want_media(message, 0);
END;

-- With its last attachment a file's text goes at once, and its bytes soon after.
CREATE FUNCTION drop_files_if_unused(hashes bytea[]) RETURNS void LANGUAGE plpgsql SET search_path = public AS $$
DECLARE
    unused bytea;
BEGIN
    FOR unused IN DELETE FROM file WHERE sha256 = ANY (hashes)
        AND NOT EXISTS (SELECT FROM attachment WHERE sha256 = file.sha256)
        AND NOT EXISTS (SELECT FROM attachment WHERE claimed_sha256 = file.sha256 AND needs_proof)
        RETURNING CASE WHEN on_disk THEN sha256 END
    LOOP
        PERFORM enqueue('erase', encode(unused, 'hex'), 3) WHERE unused IS NOT NULL;
    END LOOP;
END $$;

CREATE FUNCTION drop_unused_files() RETURNS trigger LANGUAGE plpgsql SET search_path = public AS $$
BEGIN
    PERFORM drop_files_if_unused(ARRAY(SELECT coalesce(sha256, claimed_sha256) FROM removed));
    RETURN NULL;
END $$;
CREATE TRIGGER drop_unused AFTER DELETE ON attachment REFERENCING OLD TABLE AS removed
FOR EACH STATEMENT EXECUTE FUNCTION drop_unused_files();

CREATE VIEW speech_status AS
SELECT CASE WHEN state <> 'off' AND beat_at < now() - interval '1 minute' THEN 'stopped' ELSE state END AS state,
    engine, model, percent, reason,
    (SELECT count(*) FROM attachment WHERE state = 'waiting' AND media_type = 'audio') AS waiting
FROM speech_engine;

-- How many files are still to be fetched or read. Audio counts unless transcription is off.
CREATE VIEW media_backlog AS
SELECT (
    SELECT count(*) FROM attachment LEFT JOIN file USING (sha256)
    WHERE state IN ('new', 'waiting') AND NOT (coalesce(has_sound, false) AND (SELECT state = 'off' FROM speech_engine))
) + (SELECT count(*) FROM file WHERE is_unfinished) AS waiting;

-- An attachment as readers need it: its text, or in `status` why it has none. It holds no key.
CREATE VIEW media AS
SELECT message_id, media_type, mime, file_name, seconds, coalesce(file.size, attachment.size) AS size, sha256,
    coalesce(on_disk, false) AS on_disk, is_cut, language, engine, model,
    coalesce(is_uncertain AND outcome IN ('transcript', 'no_speech'), false) AS is_uncertain,
    scanned_pages, ocr_pending, coalesce(is_unfinished, false) AS is_unfinished,
    CASE WHEN outcome = 'transcript' OR media_type IN ('document', outcome) THEN text END AS text,
    CASE
        WHEN outcome IS NOT NULL AND media_type = 'audio' AND NOT has_sound THEN 'failed'
        WHEN outcome = 'document' AND media_type <> 'document' THEN 'failed'
        WHEN outcome IS NOT NULL THEN outcome
        WHEN state IN ('new', 'waiting') AND coalesce(has_sound, media_type IN ('audio', 'video')) THEN (
            SELECT CASE WHEN state IN ('off', 'paused') THEN state ELSE 'waiting' END FROM speech_engine
        )
        WHEN state = 'new' THEN 'waiting'
        ELSE state
    END AS status
FROM attachment LEFT JOIN file USING (sha256);

GRANT SELECT, INSERT, UPDATE, DELETE ON attachment, file, download_usage TO recado_ingest, recado_worker;
GRANT SELECT, INSERT, DELETE ON page_image TO recado_worker;
GRANT EXECUTE ON FUNCTION link_expiry, want_media, request_media, drop_files_if_unused
TO recado_ingest, recado_worker, recado_console;
GRANT SELECT ON speech_engine TO recado_ingest;
GRANT SELECT, UPDATE ON speech_engine TO recado_worker;
GRANT SELECT, INSERT, UPDATE, DELETE ON vocabulary TO recado_worker;
GRANT SELECT ON media TO recado_worker;
GRANT SELECT ON speech_status TO recado_worker, recado_mcp, recado_guard;
