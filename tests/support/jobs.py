"""Running jobs in the test's own process, as a worker would, with no Celery between."""

from recado_core.db.connection import open_pool, scalar
from recado_worker.runtime.runner import Runner

_NEXT = """SELECT id FROM job WHERE kind = ANY (%s) AND worker_id IS NULL AND finished_at IS NULL
           AND next_attempt_at <= now() ORDER BY priority, position, id LIMIT 1"""


def run_due_jobs(settings, handlers, limit=1000):
    """Those of these kinds, until none is due. Returns how many runs that took."""
    with open_pool(settings.database_url) as pool:
        for count in range(limit):
            with pool.connection() as connection:
                job_id = scalar(connection, _NEXT, [list(handlers)])
            if job_id is None:
                return count
            Runner(settings, pool, handlers, "test").run(job_id)
    return limit
