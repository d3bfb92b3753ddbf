"""Tensors in, tensors out. The folder imports only torch and transformers, so it can be remote code."""

# Importing transformers registers this package's classes, which must not happen half way through one of its modules.
import transformers  # noqa: F401
