-- Transcripts can be uncertain, and can be made again.

ALTER TABLE file
    ADD is_uncertain boolean NOT NULL DEFAULT false, -- with `no_speech`: there may be speech, but no word was made out
    ADD main_model text, -- the transcriber's at the time; `model` differs where that one handed the note on
    ADD retranscription jsonb; -- set while the owner wants it transcribed again: the new transcript so far
CREATE INDEX file_to_retranscribe ON file (sha256) WHERE retranscription IS NOT NULL;

-- The voice detector alone used to decide that there was no speech, and one damaged packet could fail a note.
WITH reopened AS (
    UPDATE file SET outcome = NULL, heard_until = 0, raw_text = NULL, language = NULL, engine = NULL, model = NULL
    WHERE outcome = 'no_speech' OR (outcome = 'failed' AND has_sound AND on_disk)
    RETURNING sha256, on_disk
)
UPDATE attachment SET state = CASE
    WHEN on_disk THEN 'waiting'
    WHEN media_key IS NULL THEN 'absent'
    WHEN media_type = 'audio' THEN 'waiting'
    ELSE 'unasked'
END
FROM reopened WHERE attachment.sha256 = reopened.sha256;
