-- Whether a chat is archived, pinned or muted on the phone. Each yields only to later word of it.
ALTER TABLE chat
    ADD COLUMN archived boolean NOT NULL DEFAULT false,
    ADD COLUMN archived_at timestamptz,
    ADD COLUMN pinned boolean NOT NULL DEFAULT false,
    ADD COLUMN pinned_at timestamptz,
    ADD COLUMN muted_until timestamptz,
    ADD COLUMN muted_at timestamptz;

-- The opposite of the phone's "Keep chats archived".
ALTER TABLE bridge ADD COLUMN unarchives_chats boolean NOT NULL DEFAULT false;
