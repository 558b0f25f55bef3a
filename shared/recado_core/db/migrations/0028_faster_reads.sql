CREATE INDEX attachment_waiting_audio ON attachment (message_id) WHERE state = 'waiting' AND media_type = 'audio';
CREATE INDEX chat_self ON chat (id) WHERE is_self;

-- The messages that have lost their embeddings since `invalidated_by`, in order, so that a copy can drop just those.
ALTER TABLE embedding_state ADD removed bigint[] NOT NULL DEFAULT '{}';
