"""Every op that a model file may name, one module a family."""
