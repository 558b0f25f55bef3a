-- The job queue.

CREATE FUNCTION wake_dispatcher() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NOTIFY jobs;
    RETURN NULL;
END $$;
CREATE TRIGGER wake AFTER INSERT OR DELETE OR UPDATE OF priority, holder, next_attempt_at ON job
FOR EACH ROW EXECUTE FUNCTION wake_dispatcher();

-- Asking twice makes one job, at the more urgent priority.
CREATE FUNCTION enqueue(kind text, subject text, priority int) RETURNS void BEGIN ATOMIC
    INSERT INTO job (kind, subject, priority) VALUES (enqueue.kind, enqueue.subject, enqueue.priority)
    ON CONFLICT (kind, subject) DO UPDATE SET
        priority = least(job.priority, excluded.priority),
        next_attempt_at = CASE WHEN excluded.priority < job.priority THEN now() ELSE job.next_attempt_at END,
        asked_again = job.holder IS NOT NULL;
END;
