ALTER TABLE set_aside RENAME TO dead_letter;
ALTER INDEX set_aside_pkey RENAME TO dead_letter_pkey;
