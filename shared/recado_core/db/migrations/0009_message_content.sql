-- Events become a kind of their own, and an edit can change a message's detail, such as when an event starts.

ALTER TABLE amendment ADD COLUMN detail jsonb;

-- An event's start stood in its text, in UTC, on the line after its name.
UPDATE message SET
    kind = 'event',
    detail = jsonb_strip_nulls(jsonb_build_object('start', (
        SELECT extract(epoch FROM start::timestamptz)::bigint
        FROM substring(text FROM '(?n)^\d{4}-\d\d-\d\d \d\d:\d\d UTC$') start
        WHERE pg_input_is_valid(start, 'timestamptz')
    ))),
    text = ltrim(regexp_replace(E'\n' || text, '\n\d{4}-\d\d-\d\d \d\d:\d\d UTC(?=\n|$)', ''), E'\n')
WHERE kind = 'business' AND detail ->> 'form' = 'event';
