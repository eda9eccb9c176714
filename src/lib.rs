//! Compiles the manual's code as doctests.
