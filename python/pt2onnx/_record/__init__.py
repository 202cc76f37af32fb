"""Captures a module by recording an eager run of it, with symbolic sizes. docs/architecture.md says how."""
