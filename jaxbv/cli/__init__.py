"""The `jaxbv` command. Only `main` is imported before a subcommand runs, so `--help` needs no JAX."""
