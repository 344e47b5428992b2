//! Preprocessed C: its tokens, its pragmas, clang's tree of it, and the types that the tree spells.

pub mod pragma;
pub mod source;
pub mod spelling;
pub mod tree;

/// Bytes of a source.
pub type Span = std::ops::Range<usize>;
