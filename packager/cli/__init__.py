"""Arguments and rendering: the only place that prints or exits."""
