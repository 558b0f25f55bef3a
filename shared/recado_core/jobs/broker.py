"""Celery's configuration, the same at both ends. It carries ids, as JSON, and never retries or keeps a result."""

from celery import Celery

from recado_core.config.settings import Settings
from recado_core.jobs.kinds import Priority

_SEPARATOR = ":"


def open_celery(settings: Settings) -> Celery:
    app = Celery("recado", set_as_current=False, fixups=[])
    app.conf.update(
        broker_url=settings.redis_url.replace("unix://", "redis+socket://", 1),
        broker_transport_options={
            "sep": _SEPARATOR,
            "priority_steps": list(map(int, Priority)),
            "queue_order_strategy": "round_robin",
        },
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        task_publish_retry=False,
        task_ignore_result=True,
        worker_send_task_events=True,
        worker_hijack_root_logger=False,
        worker_redirect_stdouts=False,
        worker_cancel_long_running_tasks_on_connection_loss=True,  # only late-acknowledged ones: we have none
    )
    return app


def list_key(queue: str, priority: int) -> str:
    """The Redis list in which Celery keeps that priority of a queue."""
    return f"{queue}{_SEPARATOR}{priority}" if priority else queue
