CREATE INDEX attachment_waiting_audio ON attachment (message_id) WHERE state = 'waiting' AND media_type = 'audio';
CREATE INDEX chat_self ON chat (id) WHERE is_self;
