-- The job queue: conventional names, queues chosen in recado_core.jobs.kinds, and turns between senders.

ALTER TABLE job RENAME turn TO fencing_token;
ALTER TABLE job RENAME strikes TO crash_count;
ALTER TABLE job RENAME holder TO worker_id;
ALTER TABLE job DROP queue,
    ADD sender_id int, -- whose message the job is for; not a reference, since it only orders the queue
    ADD position bigint NOT NULL DEFAULT 0; -- within its kind and priority: see queue_position

UPDATE job SET kind = 'extract' WHERE kind = 'read';
DELETE FROM job WHERE kind IN ('catch_up', 'sweep'); -- periodic, and renamed

CREATE INDEX job_in_order ON job (kind, priority, position, id) WHERE finished_at IS NULL AND worker_id IS NULL;
CREATE INDEX job_by_sender ON job (sender_id, kind, priority, position);
CREATE INDEX job_by_next_attempt ON job (next_attempt_at);
