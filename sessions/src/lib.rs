//! Recorded events, and the state folded from them.
