-- OAuth for hosted clients. A grant is a token whose own secret nobody knows: access tokens stand for it.
-- These tables belong to this installation, so a backup leaves them out. They refer to tokens by digest, which no
-- restore can give to another.
ALTER TABLE token ADD is_grant boolean NOT NULL DEFAULT false;

CREATE TABLE oauth_request (
    browser_digest text PRIMARY KEY, -- of the secret in the cookie of the browser that made it
    user_code text NOT NULL UNIQUE,
    client_id text NOT NULL,
    client_name text NOT NULL,
    redirect_host text NOT NULL,
    params text NOT NULL,
    expires_at timestamptz NOT NULL,
    is_denied boolean NOT NULL DEFAULT false,
    token_digest text, -- once the owner has approved
    code_digest text UNIQUE
);

CREATE TABLE oauth_grant (
    token_digest text PRIMARY KEY,
    client_id text NOT NULL,
    scopes text[] NOT NULL,
    family_digest text NOT NULL UNIQUE, -- of the part that all its refresh tokens share
    refresh_digest text NOT NULL,
    expires_at timestamptz NOT NULL
);

CREATE TABLE oauth_access (
    digest text PRIMARY KEY,
    token_digest text NOT NULL,
    expires_at timestamptz NOT NULL
);
