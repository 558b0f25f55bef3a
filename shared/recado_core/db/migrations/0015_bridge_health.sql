-- What the bridge knows to be missing or damaged.

ALTER TABLE bridge
    ADD history_missing int NOT NULL DEFAULT 0, -- parts that are announced and not yet downloaded
    ADD history_lost int NOT NULL DEFAULT 0,
    ADD loss_at timestamptz, -- the last possible loss that the gateway reported, which has its row in outage
    ADD caught_up_at timestamptz, -- the last heartbeat at which the archive had all that WhatsApp had delivered
    ADD database_damage text CHECK (database_damage IN ('indexes', 'tables')); -- see recado_ingest.repair
