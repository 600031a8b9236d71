#!/usr/bin/env python
"""The same as the `sayso` command."""

from approvals.standalone.cli import main

if __name__ == "__main__":
    main()
