"""Named checks on a finished wheel."""
