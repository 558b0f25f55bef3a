"""How jobs run: Celery workers, leases, subprocesses and Flower."""
