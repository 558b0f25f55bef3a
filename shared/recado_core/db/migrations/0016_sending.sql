-- Attachments, reactions, groups, scheduled messages and the owner's edits.

-- The groups that agents may prepare messages for.
CREATE TABLE allowed_group (
    jid text PRIMARY KEY,
    allowed_at timestamptz NOT NULL DEFAULT now()
);

ALTER TABLE preview
    DROP CONSTRAINT preview_state_check,
    ADD CHECK (state IN ('open', 'overtaken', 'expired', 'scheduled', 'declined', 'void', 'used')),
    ADD COLUMN kind text NOT NULL DEFAULT 'text', -- or `reaction`, or the kind of the attached message
    ADD COLUMN target bigint, -- the message that is attached, or reacted to
    ADD COLUMN digest text NOT NULL DEFAULT '', -- identifies what goes with the text: for a file, its SHA-256
    ADD COLUMN original_text text, -- the agent's, once the owner has edited it
    ADD COLUMN group_size int,
    ADD COLUMN last_edit timestamptz, -- the chat's newest edit at that time, by WhatsApp's clock
    ADD COLUMN send_at timestamptz,
    ADD COLUMN scheduled_by text, -- who approved it for later
    ADD COLUMN saw_news boolean NOT NULL DEFAULT false, -- while it was scheduled
    ADD COLUMN returned_for text; -- the rule that sent it back to the owner when it was due
CREATE INDEX preview_scheduled ON preview (send_at) WHERE state = 'scheduled';

-- A `scheduled` row gets its `finished_at` once that message is sent, cancelled or scheduled again.
ALTER TABLE audit
    DROP CONSTRAINT audit_event_check,
    ADD CHECK (event IN (
        'sending', 'sent', 'failed', 'unknown', 'refused', 'declined', 'scheduled', 'blocked', 'unblocked',
        'group_allowed', 'group_denied'
    )),
    ADD COLUMN kind text NOT NULL DEFAULT 'text',
    ADD COLUMN target bigint,
    ADD COLUMN digest text NOT NULL DEFAULT '', -- emptied with the text
    ADD COLUMN edited boolean NOT NULL DEFAULT false,
    ADD COLUMN send_at timestamptz,
    ADD COLUMN is_reply boolean NOT NULL DEFAULT false, -- they had written within a day: it counts as no new chat
    ADD COLUMN clock_error interval NOT NULL DEFAULT '0'; -- the limits take this off `at`, while that is in the future
CREATE INDEX audit_by_digest ON audit USING hash (digest) WHERE is_attempt AND digest <> '';
CREATE INDEX audit_open_schedules ON audit (code) WHERE event = 'scheduled' AND finished_at IS NULL;
