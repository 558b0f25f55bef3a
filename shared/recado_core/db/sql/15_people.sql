-- Which addresses may be one person's. From the widest rule to the narrowest:
--   same_person         aliases and every number variant: for refusing a send
--   match_key (in 00_)  every number variant: for hiding and do-not-contact
--   chats_spelled_like  variants but for landlines: for erasing

-- Every address with its chat, hidden ones too: the guard must recognise them to refuse them. The agent has no grant.
CREATE VIEW known_address AS
SELECT address.jid, key, chat_id, chat.jid AS main_jid, name, saved_name, hidden, is_self, forgotten_at
FROM address JOIN chat ON chat.id = chat_id;

-- All addresses that may be the same person's as these, through aliases and number variants. It errs on the wide side,
-- so it is for refusing, never for allowing.
CREATE FUNCTION same_person(jids text[]) RETURNS text[] STABLE LANGUAGE plpgsql AS $$
BEGIN
    RETURN ARRAY(
        WITH RECURSIVE found (jid) AS (
            SELECT unnest(jids)
            UNION
            SELECT alias.jid FROM found, LATERAL (
                SELECT other.jid FROM known_address variant JOIN known_address other USING (chat_id)
                WHERE variant.key = (SELECT match_key(found.jid)) OFFSET 0
            ) alias
        )
        SELECT jid FROM found
    );
END $$;

CREATE FUNCTION keys_of(jids text[]) RETURNS text[] IMMUTABLE PARALLEL SAFE
RETURN ARRAY(SELECT DISTINCT match_key(jid) FROM unnest(jids) jid);

-- Every run of digits that a number ends with, without and with the digit that match_key drops.
CREATE FUNCTION endings_of(jids text[]) RETURNS text[] IMMUTABLE PARALLEL SAFE
RETURN ARRAY(
    SELECT right(spelling, size)
    FROM unnest(keys_of(jids)) key, user_of(key) digits,
        unnest(ARRAY[
            digits,
            regexp_replace(digits, '^(55\d\d(?=\d{8}$)|54(?=\d{10}$))', '\&9'),
            regexp_replace(digits, '^52(?=\d{10}$)', '\&1')
        ]) spelling,
        generate_series(1, length(spelling)) size
);

GRANT EXECUTE ON FUNCTION keys_of, endings_of TO PUBLIC;
GRANT EXECUTE ON FUNCTION same_person TO recado_guard, recado_console;

-- A number can be hidden before it has a chat, and WhatsApp may then spell it otherwise than the owner did.
CREATE FUNCTION hide_variants() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE chat SET hidden = true WHERE NOT hidden AND id = ANY (ARRAY(
        SELECT chat_id FROM added WHERE EXISTS (
            SELECT FROM address variant
            WHERE variant.key = added.key AND variant.jid <> added.jid
                AND (SELECT hidden FROM chat WHERE id = variant.chat_id)
            OFFSET 0
        )
    ));
    RETURN NULL;
END $$;
CREATE TRIGGER hide_variants AFTER INSERT ON address REFERENCING NEW TABLE AS added
FOR EACH STATEMENT EXECUTE FUNCTION hide_variants();

-- The chats under this address or another spelling of its number. It is narrower than match_key, since it decides
-- what is erased: a Brazilian landline is not the mobile that has a 9 before the same digits.
CREATE FUNCTION chats_spelled_like(address_given text) RETURNS SETOF int STABLE BEGIN ATOMIC
    SELECT chat_id FROM address
    WHERE key = (SELECT match_key(address_given)) AND (jid = address_given OR key !~ '^55\d\d[0-5]\d{7}@');
END;

-- What a chat that is new under this address inherits.
CREATE FUNCTION tombstone_for(address_given text) RETURNS timestamptz STABLE LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT max((SELECT forgotten_at FROM chat WHERE id = spelled)) FROM chats_spelled_like(address_given) spelled);
END $$;

GRANT EXECUTE ON FUNCTION chats_spelled_like, tombstone_for TO recado_ingest, recado_worker, recado_console;
