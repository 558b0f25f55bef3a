-- How fast each kind of background work has been going, for the status to say how long the rest will take.
CREATE TABLE backlog_rate (
    name text PRIMARY KEY CHECK (name IN ('audio', 'files', 'messages')),
    waiting bigint NOT NULL, -- at the last measurement; for audio, in seconds
    measured_at timestamptz NOT NULL,
    per_second float8 -- a moving average; null until some was seen to be done
);
