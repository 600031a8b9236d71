"""What the client and the server must agree on: values, their digests, schemas and secrets."""
