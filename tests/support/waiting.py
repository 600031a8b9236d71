import time


def eventually(look, seconds=30):
    """Give the first true value of `look()`. The limit catches a hang; it measures nothing."""
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, f"Still waiting after {seconds} seconds."
        time.sleep(0.01)
    return found
