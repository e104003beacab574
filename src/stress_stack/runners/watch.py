"""Moved."""  # FORWARD

from stress_stack.runners.inotify import FileWatch  # FORWARD

Watch = FileWatch  # FORWARD
