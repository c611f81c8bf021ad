"""Running tasks: one task on any machine, or a whole scene on the threads of this process."""
