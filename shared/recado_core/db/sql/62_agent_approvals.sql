-- The messages that wait for the owner, as a token may know them. A draft can draw on anything that its author reads,
-- so a scoped token sees only its own.
CREATE FUNCTION agent.waiting_approvals() RETURNS TABLE (code text, jid text, kind text, text text)
STABLE SECURITY DEFINER SET search_path = public, pg_temp LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY
    SELECT preview.code, preview.jid, preview.kind, preview.text
    FROM waiting_message JOIN preview USING (code), agent.token
    WHERE token.reads IS NULL OR preview.token_digest = current_setting('recado.token', true)
    ORDER BY waiting_message.since, preview.code;
END $$;

GRANT EXECUTE ON FUNCTION agent.waiting_approvals TO recado_mcp;
