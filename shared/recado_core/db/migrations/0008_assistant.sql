-- The assistant's settings and its last report. One row. Its allow-list is its tokens: see recado_console.allow_list.
CREATE TABLE assistant (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    instructions text NOT NULL DEFAULT '',
    model text NOT NULL DEFAULT '',
    seen_at timestamptz,
    report jsonb NOT NULL DEFAULT '{}'
);
INSERT INTO assistant DEFAULT VALUES;

CREATE VIEW assistant_health AS SELECT seen_at, coalesce(report ->> 'problem', '') AS problem FROM assistant;
GRANT SELECT ON assistant_health TO recado_mcp;
