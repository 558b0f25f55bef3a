-- The words in documents, scans and photos become searchable. `file.text` holds their pages, split by form feeds.

ALTER TABLE file
    ADD terms tsvector, -- of a document's or a photo's text, for its messages to take; null until that is extracted
    ADD scanned_pages int[] NOT NULL DEFAULT '{}', -- those that are pictures, counted from 1
    ADD ocr_pending int[] NOT NULL DEFAULT '{}', -- those of them that are still to be read
    ADD is_unfinished boolean NOT NULL GENERATED ALWAYS AS (
        ocr_pending <> '{}' OR (terms IS NULL AND coalesce(outcome IN ('document', 'image'), false))
    ) STORED;
CREATE INDEX file_unfinished ON file (sha256) WHERE is_unfinished;

-- More kinds of file are read now.
WITH again AS (UPDATE file SET outcome = NULL WHERE outcome = 'unsupported' AND on_disk RETURNING sha256)
UPDATE attachment SET state = 'waiting' WHERE sha256 IN (TABLE again);

-- So that every search can count, in an instant, the files that it could not look into.
ALTER TABLE message ADD is_file_indexed boolean NOT NULL DEFAULT false;
UPDATE message SET is_file_indexed = true FROM attachment JOIN file USING (sha256)
WHERE id = message_id AND outcome IN ('transcript', 'no_speech');
CREATE INDEX message_unsearched ON message (at, id) INCLUDE (chat_id, kind)
WHERE kind IN ('voice', 'audio', 'video', 'document', 'photo') AND NOT is_file_indexed AND deleted_at IS NULL;
CREATE INDEX message_unsearched_by_chat ON message (chat_id, at, id)
WHERE kind IN ('voice', 'audio', 'video', 'document', 'photo') AND NOT is_file_indexed AND deleted_at IS NULL;

-- The pages of PDFs that were drawn for an agent to see. They are kept for an hour.
CREATE TABLE page_image (
    sha256 bytea NOT NULL REFERENCES file ON DELETE CASCADE,
    page int NOT NULL,
    jpeg bytea, -- null: it could not be drawn
    made_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (sha256, page)
);
