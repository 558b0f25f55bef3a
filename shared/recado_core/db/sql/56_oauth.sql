-- OAuth. The mcp service takes requests and issues tokens; only the console can approve a request.

CREATE VIEW active_grant AS
SELECT oauth_grant.* FROM oauth_grant JOIN token ON digest = token_digest
WHERE is_grant AND revoked_at IS NULL AND expires_at > now();

-- The digest of the token that an access token stands for, while both are valid.
CREATE FUNCTION grant_of(access_digest text) RETURNS text STABLE SECURITY DEFINER SET search_path = public
BEGIN ATOMIC
    SELECT token_digest FROM oauth_access JOIN active_grant USING (token_digest)
    WHERE digest = access_digest AND oauth_access.expires_at > now();
END;

CREATE FUNCTION end_grant(grant_digest text) RETURNS void SECURITY DEFINER SET search_path = public
BEGIN ATOMIC
    UPDATE token SET revoked_at = now() WHERE digest = grant_digest AND is_grant AND revoked_at IS NULL;
END;

CREATE VIEW grant_token AS SELECT digest FROM token WHERE is_grant;

GRANT SELECT ON grant_token TO recado_guard;
GRANT SELECT ON active_grant TO recado_mcp;
GRANT SELECT, DELETE, UPDATE (code_digest, expires_at),
    INSERT (browser_digest, user_code, client_id, client_name, redirect_host, params, expires_at)
ON oauth_request TO recado_mcp;
GRANT SELECT, INSERT, UPDATE (refresh_digest, expires_at) ON oauth_grant TO recado_mcp;
GRANT SELECT, INSERT, DELETE ON oauth_access TO recado_mcp;
GRANT EXECUTE ON FUNCTION grant_of TO recado_mcp, recado_guard;
GRANT EXECUTE ON FUNCTION end_grant TO recado_mcp;
