-- The job queue. Its other statements are in recado_core.jobs.

CREATE FUNCTION wake_dispatcher() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NOTIFY jobs;
    RETURN NULL;
END $$;
CREATE TRIGGER wake AFTER INSERT OR DELETE OR UPDATE OF priority, worker_id, next_attempt_at ON job
FOR EACH ROW EXECUTE FUNCTION wake_dispatcher();

-- Whether this is the owner, or someone whom the owner saved or wrote to and has not blocked.
CREATE FUNCTION is_known(person int) RETURNS boolean STABLE LANGUAGE plpgsql SECURITY DEFINER SET search_path = public AS $$
BEGIN
    RETURN EXISTS (SELECT FROM chat WHERE id = person AND (is_self OR saved_name IS NOT NULL OR last_out_at IS NOT NULL))
        AND NOT EXISTS (SELECT FROM address JOIN do_not_contact USING (key) WHERE chat_id = person);
END $$;

-- Where a sender's next job goes: round robin between senders, so that nobody's flood delays anybody else.
-- Each round has two positions. The first is for known people, and for jobs with no sender.
CREATE FUNCTION queue_position(of_kind text, at_priority int, sender int) RETURNS bigint STABLE
LANGUAGE plpgsql SET search_path = public AS $$
BEGIN
    RETURN 2 * coalesce(greatest(
        (SELECT min(position) / 2 FROM job WHERE (kind, priority) = (of_kind, at_priority)
            AND finished_at IS NULL AND worker_id IS NULL AND next_attempt_at <= now()),
        (SELECT max(position) / 2 + 1 FROM job WHERE (sender_id, kind, priority) = (sender, of_kind, at_priority))
    ), 0) + (sender IS NOT NULL AND NOT is_known(sender))::int;
END $$;

-- Add a job. Asking twice makes one job, at the more urgent priority; asking while it runs makes it run once more.
-- A job for a message takes its sender's next turn or, from priority HISTORY (6) on, goes by age, newest first.
CREATE FUNCTION enqueue(kind text, subject text, priority int, for_message bigint DEFAULT NULL) RETURNS void
BEGIN ATOMIC
    INSERT INTO job (kind, subject, priority, sender_id, position)
    SELECT enqueue.kind, enqueue.subject, enqueue.priority, sender, CASE
        WHEN enqueue.priority >= 6 THEN coalesce(-extract(epoch FROM at), 0)
        ELSE queue_position(enqueue.kind, enqueue.priority, sender)
    END
    FROM (SELECT) one LEFT JOIN (
        SELECT coalesce(sender_id, chat_id) AS sender, at FROM message WHERE id = for_message
    ) cause ON true
    ON CONFLICT (kind, subject) DO UPDATE SET
        priority = least(job.priority, excluded.priority),
        position = CASE WHEN (excluded.priority, excluded.position) < (job.priority, job.position)
            THEN excluded.position ELSE job.position END,
        next_attempt_at = CASE WHEN excluded.priority < job.priority THEN now() ELSE job.next_attempt_at END,
        asked_again = job.worker_id IS NOT NULL;
END;

-- The jobs that are still to be done, for the rules of other topics to consult.
CREATE VIEW pending_job AS SELECT kind, subject, priority, attempts FROM job WHERE finished_at IS NULL;

GRANT SELECT, INSERT, UPDATE, DELETE ON job TO recado_ingest, recado_worker;
GRANT SELECT ON pending_job TO recado_ingest, recado_worker;
GRANT EXECUTE ON FUNCTION enqueue, queue_position, is_known TO recado_ingest, recado_worker, recado_console;
