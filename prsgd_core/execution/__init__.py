"""Execution of experiments on threads and executors, and estimates of their cost."""
