from lifeloop.hosts.catalog import log_formats


def count_prompts(path: str) -> int:
    logs = (log_format.open(path, "") for log_format in log_formats())
    return next(log.count_prompts() for log in logs if log)
