"""The `tuyere` command, and the local services that it starts."""
