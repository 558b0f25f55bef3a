"""The job queue, which Postgres holds, and the Celery broker that carries its ids."""
