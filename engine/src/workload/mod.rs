//! Workload files: one producer of the command stream.
