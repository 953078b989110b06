"""The file system behind a URL, the same for the driver and for tasks."""
