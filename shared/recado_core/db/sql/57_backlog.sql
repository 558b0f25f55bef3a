-- The background work that is left, by kind. Each has a queue of its own, so they run side by side.

CREATE VIEW backlog (name, waiting) AS
SELECT 'audio', coalesce(sum(least(coalesce(seconds, 30), 3600)), 0)::bigint FROM attachment
WHERE state = 'waiting' AND media_type = 'audio' AND (SELECT state <> 'off' FROM speech_engine)
UNION ALL
SELECT 'files', (SELECT count(*) FROM attachment WHERE state = 'waiting' AND media_type <> 'audio')
    + (SELECT count(*) FROM file WHERE is_unfinished)
UNION ALL
SELECT 'messages', (SELECT count(*) FROM embedding_queue) + (SELECT count(*) FROM message WHERE id > queued_up_to)
FROM embedding_state;

GRANT SELECT ON backlog TO recado_worker;
GRANT SELECT, INSERT, UPDATE ON backlog_rate TO recado_worker;
