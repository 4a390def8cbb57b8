"""Readers that all yield one data set type, and its splits."""
