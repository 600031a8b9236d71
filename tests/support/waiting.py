import time


def eventually(look, seconds=180):
    """Give the first true value of `look()`. The limit catches a hang; it measures nothing."""
    deadline, pause = time.monotonic() + seconds, 0.01
    while not (found := look()):
        assert time.monotonic() < deadline, f"Still waiting after {seconds} seconds."
        time.sleep(pause)
        pause = min(pause * 1.3, 0.1)
    return found
