"""Retryable stages: each reads from the study, calls the layers below and writes back."""
