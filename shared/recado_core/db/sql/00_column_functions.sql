-- Functions that generated columns and indexes call. They cannot be dropped, so they are replaced in place, and a
-- change to what one returns needs a migration that computes the stored values again.

-- A name without accents or case, for matching. Normalising is quadratic in a run of marks, so it goes by pieces.
CREATE OR REPLACE FUNCTION folded(name text) RETURNS text IMMUTABLE PARALLEL SAFE
RETURN lower(regexp_replace(
    CASE WHEN coalesce(length(name), 0) <= 512 THEN normalize(name, NFKD) ELSE array_to_string(ARRAY(
        SELECT normalize(piece[1], NFKD) FROM regexp_matches(name, '.{1,250}', 'g') piece
    ), '') END,
    '[\u0300-\u036f]', '', 'g'
));

-- One spelling for numbers that may be one person's: Brazil's ninth digit, Mexico's 1 and Argentina's 9 are dropped.
-- It is for matching only, never for choosing a recipient.
-- Compare with `(SELECT match_key(x))`: a scan of a small table would otherwise work it out again for every row.
CREATE OR REPLACE FUNCTION match_key(jid text) RETURNS text IMMUTABLE PARALLEL SAFE
RETURN regexp_replace(jid, '^(?:(55\d\d)9(\d{8})|(52)1(\d{10})|(54)9(\d{10}))(@s\.whatsapp\.net)$', '\1\2\3\4\5\6\7');

-- Which stretch of twelve days a moment is in. Indexed with the terms, it lets a search fetch only the newest matches.
CREATE OR REPLACE FUNCTION period_of(at timestamptz) RETURNS int[] IMMUTABLE PARALLEL SAFE
RETURN ARRAY[floor(date_part('epoch', at - 'epoch'::timestamptz) / 1048576)::int];

GRANT EXECUTE ON FUNCTION period_of, folded, match_key TO PUBLIC;
