-- The change numbers that restores brought. A webhook treats those messages as history, however they first arrived.
ALTER TABLE webhook ADD COLUMN restored_changes int8multirange NOT NULL DEFAULT '{}';
