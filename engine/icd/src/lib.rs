//! The OpenCL 1.2 platform that a program under clferry loads.
