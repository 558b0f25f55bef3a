-- What the bridge knows to be missing or damaged.

ALTER TABLE bridge
    ADD history_missing int NOT NULL DEFAULT 0, -- parts that are announced and not yet downloaded
    ADD history_lost int NOT NULL DEFAULT 0,
    ADD loss_at timestamptz, -- the last possible loss that the gateway reported, which has its row in outage
    ADD caught_up_at timestamptz, -- the last heartbeat at which the archive had all that WhatsApp had delivered
    ADD database_damage text CHECK (database_damage IN ('indexes', 'tables')); -- see recado_ingest.repair

-- The phone sends the recent history and then the full one, and counts each to 100. history_percent is the latter's.
ALTER TABLE bridge ADD history_recent_percent int, ADD history_at timestamptz;

-- When WhatsApp is next to be asked for this number's LID; null until it has been: see recado_guard.lid_look_ups.
ALTER TABLE address ADD look_up_after timestamptz;
CREATE INDEX chat_forgotten ON chat (id) WHERE forgotten_at IS NOT NULL;
