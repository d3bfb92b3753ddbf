"""The `informer-hf` command."""
