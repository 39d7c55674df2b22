"""Lengths of time, for people."""


def clock(seconds: float) -> str:
    hours, rest = divmod(int(seconds), 3600)
    return (f"{hours}:{rest // 60:02d}" if hours else f"{rest // 60}") + f":{rest % 60:02d}"


def time_left(elapsed: float, share: float) -> str:
    """A clause to follow a share done, or nothing while it is too early to say."""
    return f", about {clock(elapsed * (1 - share) / share)} left" if 0.05 <= share < 1 and elapsed > 3 else ""
