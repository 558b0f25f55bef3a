-- Telling programs of changes: catch_up's wait, and webhooks.

CREATE FUNCTION announce_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NOTIFY changes;
    RETURN NULL;
END $$;
CREATE TRIGGER announce AFTER INSERT OR UPDATE OF change ON message FOR EACH STATEMENT EXECUTE FUNCTION announce_change();

-- The webhooks whose token is valid, each with the digest to read as.
CREATE VIEW active_webhook AS
SELECT webhook.*, token.digest FROM webhook
JOIN token ON name = token_name AND revoked_at IS NULL AND coalesce(digest = token_digest, true);

GRANT SELECT ON active_webhook TO recado_mcp;
GRANT SELECT (id, failing_since), UPDATE (last_change, last_number, delivered_at, failing_since, failure) ON webhook
TO recado_mcp;
