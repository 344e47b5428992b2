//! Makes a kernel able to stop midway.

mod effort;
mod pace;
