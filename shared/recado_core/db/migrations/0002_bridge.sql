-- The state of the link to WhatsApp, and the owner's preferences.

-- One row.
CREATE TABLE bridge (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    -- The last heartbeat.
    state text NOT NULL DEFAULT 'connecting',
    since timestamptz NOT NULL DEFAULT now(),
    beat_at timestamptz NOT NULL DEFAULT now(),
    detail text NOT NULL DEFAULT '',
    until timestamptz,
    backend text NOT NULL DEFAULT '',
    catching_up boolean NOT NULL DEFAULT false,
    live_waiting int NOT NULL DEFAULT 0,
    history_waiting int NOT NULL DEFAULT 0,
    ingest_at timestamptz NOT NULL DEFAULT now(), -- tells a dead gateway from a dead ingest
    account_phone text,
    account_name text NOT NULL DEFAULT '',
    history_percent int
);
INSERT INTO bridge DEFAULT VALUES;

CREATE TABLE outage (
    started_at timestamptz PRIMARY KEY,
    ended_at timestamptz,
    state text NOT NULL
);

-- How far each lane of a spool is stored, with no gap: see recado_core.stream.
CREATE TABLE lane_position (
    spool text,
    lane text,
    mark bigint NOT NULL,
    started_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (spool, lane)
);

-- One row: see recado_core.stored_preferences.
CREATE TABLE preference (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    chosen jsonb NOT NULL DEFAULT '{}',
    pinned jsonb NOT NULL DEFAULT '{}'
);
INSERT INTO preference DEFAULT VALUES;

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
