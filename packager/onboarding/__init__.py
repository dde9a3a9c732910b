"""Getting a project and a machine ready: `init`, `doctor` and the schema for editors."""
