-- Adding someone to the assistant's list again keeps their token, and so their draft. This is when, and it ends a pause.
ALTER TABLE token ADD COLUMN resumed_at timestamptz;
