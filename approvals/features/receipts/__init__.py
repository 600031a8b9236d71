"""The signed record of one request, and checking one."""
