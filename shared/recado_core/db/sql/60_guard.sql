-- The guard's views, and what others may do with its records.

-- Variants of a number share their last eight digits, which lets an index find the few worth a closer look.
CREATE VIEW blocked_address AS
SELECT entry, jid, chat_id FROM do_not_contact JOIN address USING (key)
UNION ALL
SELECT entry, jid, chat_id FROM do_not_contact, LATERAL (
    SELECT jid, chat_id FROM address
    WHERE reverse(user_of(jid)) BETWEEN reverse(right(ending, 8)) AND reverse(right(ending, 8)) || ':'
        AND address.key <> do_not_contact.key
    OFFSET 0
) alike
WHERE ending IS NOT NULL AND ending = ANY (endings_of(ARRAY[jid]));

CREATE VIEW agent.blocked_chat AS
SELECT DISTINCT chat_id FROM blocked_address WHERE EXISTS (SELECT FROM agent.chat WHERE id = chat_id);

-- What the guard lists for the owner to approve or renew, cheap enough to poll. A draft is void once its token has
-- ended or its chat is hidden.
CREATE VIEW waiting_message AS
SELECT code, waiting_since AS since FROM preview
WHERE state IN ('open', 'overtaken', 'expired') AND waiting_since <= now()
    AND EXISTS (SELECT FROM token WHERE digest = token_digest AND revoked_at IS NULL)
    AND NOT EXISTS (SELECT FROM known_address WHERE jid = ANY ((SELECT same_person(aliases))::text[]) AND hidden);

-- Scheduled messages that will not go, and that nobody cancelled. It rests on the audit log, which outlives a preview
-- that a restore or forgetting removes, so that no way of ending one can miss the alert.
CREATE VIEW unsent_schedule AS
SELECT uid, code, jid, send_at FROM audit approval
WHERE event = 'scheduled' AND finished_at IS NULL AND send_at > now() - interval '40 days'
    AND NOT EXISTS (SELECT FROM preview WHERE (code, jid) = (approval.code, approval.jid) AND state = 'scheduled')
    AND NOT EXISTS (SELECT FROM audit WHERE code = approval.code AND event = 'sending')
UNION ALL
-- Evolution API can report WhatsApp's refusal after the send was recorded as sent.
SELECT uid, code, jid, send_at FROM audit attempt
WHERE is_attempt AND at > now() - interval '1 day' AND event = 'failed' AND send_at IS NOT NULL
    AND NOT EXISTS (SELECT FROM audit WHERE code = attempt.code AND event = 'scheduled' AND finished_at IS NULL);

-- Files that the retention setting must leave on the disk for now.
CREATE VIEW file_to_send AS
SELECT decode(digest, 'hex') AS sha256 FROM preview
WHERE state IN ('open', 'overtaken', 'expired', 'scheduled') AND kind NOT IN ('text', 'reaction');

-- Whether a person has written in their own chat since then. The limits count every token's sends, so it sees all.
CREATE FUNCTION wrote_since(jids text[], since timestamptz) RETURNS boolean
STABLE SECURITY DEFINER SET search_path = public BEGIN ATOMIC
    SELECT EXISTS (
        SELECT FROM message
        WHERE chat_id = ANY (ARRAY(SELECT chat_id FROM address JOIN person ON id = chat_id WHERE address.jid = ANY (jids)))
            AND at > since AND NOT from_me AND kind NOT IN ('notice', 'call')
    );
END;

CREATE VIEW newest_numbers AS SELECT coalesce(max(id), 0) AS message, coalesce(max(change), 0) AS change FROM message;

-- Workers get these two functions instead of the tables, so that they can erase but never unblock or uncount.
CREATE FUNCTION forget_sending(person text) RETURNS int
SECURITY DEFINER SET search_path = public, pg_temp LANGUAGE plpgsql AS $$
DECLARE
    keys text[] := keys_of(same_person(ARRAY[person]));
    wiped int;
BEGIN
    DELETE FROM preview WHERE keys_of(aliases) && keys;
    UPDATE look_up SET jid = '', aliases = NULL WHERE keys_of(aliases || jid) && keys;
    DELETE FROM allowed_group WHERE jid = person;
    UPDATE audit SET text = '', digest = '' WHERE text || digest <> '' AND keys_of(aliases) && keys;
    GET DIAGNOSTICS wiped = ROW_COUNT;
    UPDATE do_not_contact SET reason = '' WHERE key = ANY (keys) OR ending = ANY ((SELECT endings_of(keys))::text[]);
    INSERT INTO do_not_contact (entry) SELECT person WHERE NOT is_group(person) ON CONFLICT DO NOTHING;
    RETURN wiped;
END $$;

CREATE FUNCTION expire_sending(retention_days int, keep_disappearing boolean) RETURNS int
SECURITY DEFINER SET search_path = public, pg_temp LANGUAGE plpgsql AS $$
DECLARE
    wiped int;
BEGIN
    DELETE FROM look_up WHERE at < now() - interval '1 hour';
    DELETE FROM audit WHERE event = 'refused' AND at < now() - interval '90 days';
    -- Tombstones are read here too, since a merge or a restore can extend one to these rows later.
    -- A scheduled message stays until it is due. If it then goes back to the owner, they have a week to renew it.
    DELETE FROM preview WHERE state <> 'scheduled' AND CASE
            WHEN scheduled_by IS NULL THEN prepared_at + interval '1 day'
            ELSE greatest(send_at, waiting_since) + interval '7 days'
        END < now()
        OR EXISTS (SELECT FROM known_address WHERE jid = ANY (aliases) AND forgotten_at >= prepared_at);
    WITH gone AS (
        UPDATE audit SET text = '', digest = '' WHERE text || digest <> '' AND (
            (retention_days > 0 AND at < now() - make_interval(days => retention_days))
            OR (disappears_at < now() AND NOT keep_disappearing)
            OR EXISTS (SELECT FROM known_address WHERE jid = ANY (aliases) AND forgotten_at >= audit.at)
            OR EXISTS (
                SELECT FROM address JOIN message USING (chat_id)
                WHERE address.jid = audit.jid AND message.wa_id = audit.wa_id
                    AND (deleted_at IS NOT NULL OR message.kind = 'disappeared') -- whatever our clock said at the send
            )
        ) RETURNING uid
    ), previews AS (DELETE FROM preview WHERE attempt IN (SELECT uid FROM gone))
    SELECT count(*) INTO wiped FROM gone;
    RETURN wiped;
END $$;

GRANT EXECUTE ON FUNCTION forget_sending, expire_sending TO recado_worker, recado_console;
GRANT SELECT, INSERT, UPDATE, DELETE ON preview, do_not_contact, allowed_group TO recado_guard;
GRANT EXECUTE ON FUNCTION wrote_since TO recado_guard;
GRANT SELECT ON file_to_send TO recado_worker;
GRANT SELECT, INSERT, UPDATE ON audit, look_up TO recado_guard;
GRANT SELECT ON known_address, blocked_address, newest_numbers, automatic_reply TO recado_guard;
GRANT SELECT, INSERT, UPDATE (ending) ON do_not_contact TO recado_worker;
GRANT SELECT ON audit, blocked_address TO recado_worker; -- for exports
