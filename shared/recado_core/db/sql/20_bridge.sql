-- The state of the link to WhatsApp and of the assistant, and the owner's preferences.

-- The alert address often holds a secret, so only the console sees it.
CREATE VIEW preferences_in_force AS
SELECT ((chosen || pinned || jsonb_build_object('account_phone', account_phone))
    - CASE WHEN pg_has_role('recado_console', 'USAGE') THEN '' ELSE 'alert_url' END)::text AS json
FROM preference, bridge;

GRANT SELECT, UPDATE ON bridge TO recado_ingest;
GRANT SELECT, INSERT, UPDATE, DELETE ON outage, lane_position TO recado_ingest;
GRANT SELECT ON bridge TO recado_worker;
GRANT SELECT ON lane_position TO recado_guard;
GRANT SELECT ON preferences_in_force TO recado_ingest, recado_worker, recado_mcp, recado_guard;

CREATE VIEW assistant_health AS SELECT seen_at, coalesce(report ->> 'problem', '') AS problem FROM assistant;

GRANT SELECT ON assistant_health TO recado_mcp;

-- Ingest rebuilds damaged indexes.
GRANT MAINTAIN ON ALL TABLES IN SCHEMA public TO recado_ingest;

-- Evolution API can report WhatsApp's refusal after the guard has recorded the message as sent.
CREATE FUNCTION mark_send_refused() RETURNS trigger SECURITY DEFINER SET search_path = public, pg_temp
LANGUAGE plpgsql AS $$
BEGIN
    UPDATE audit SET event = 'failed' WHERE event = 'sent' AND wa_id = new.detail ->> 'target';
    RETURN NULL;
END $$;
CREATE TRIGGER mark_send_refused AFTER INSERT ON message
FOR EACH ROW WHEN (new.kind = 'notice' AND new.from_me AND new.detail ->> 'notice' = 'not_sent')
EXECUTE FUNCTION mark_send_refused();
