"""Carrying out a plan: the coordinator and its workers."""
