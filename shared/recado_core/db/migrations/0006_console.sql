-- The console's own state. It belongs to this installation, so a backup leaves it out.

-- Sign-in links and signed-in browsers. Digests are keyed with the owner's token, so changing that ends them all.
CREATE TABLE sign_in (
    digest text PRIMARY KEY,
    kind text NOT NULL CHECK (kind IN ('link', 'session')),
    expires_at timestamptz NOT NULL,
    notice jsonb -- the outcome of a form, until the next page has shown it
);

-- What the owner has been told of, so that a restart does not tell it again.
CREATE TABLE alert (
    subject text PRIMARY KEY,
    told_at timestamptz NOT NULL DEFAULT now(),
    times int NOT NULL DEFAULT 1
);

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
