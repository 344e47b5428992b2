//! Guesses at sizes. Every length is one param, `n`, so a buffer is a line, a square or a cube.

use clferry_compiler::{Indexing, Kernel, Scalar, Type};
use num_integer::gcd;

/// By rank. Small enough that such a buffer of floats fits in constant memory.
const DEFAULT_N: [u64; 3] = [1024, 64, 16];
/// By dimensions. The groups that kernels most often assume.
const DEFAULT_GROUP: [&[u64]; 3] = [&[64], &[16, 16], &[4, 4, 4]];

/// Names of lengths, in lower case and less any prefix of `COUNTING`.
const LENGTHS: [&str; 28] = [
    "",
    "m",
    "k",
    "w",
    "h",
    "count",
    "size",
    "len",
    "length",
    "total",
    "dim",
    "width",
    "height",
    "depth",
    "rows",
    "cols",
    "columns",
    "pitch",
    "lda",
    "ldb",
    "ldc",
    "elements",
    "elems",
    "items",
    "points",
    "particles",
    "bodies",
    "samples",
];
const COUNTING: [&str; 3] = ["", "n", "num"];
const AXES: [&str; 6] = ["nx", "ny", "nz", "ni", "nj", "nk"];

pub struct Shaped<'a> {
    pub kernel: &'a Kernel,
    /// One size for each dimension of the launch.
    pub group: Vec<u64>,
    /// The kernel's buffers hold `n` to this power.
    pub rank: usize,
}

impl<'a> Shaped<'a> {
    pub fn new(kernel: &'a Kernel, indexing: Option<&Indexing>) -> Self {
        let dimensions = indexing.map_or(1, |indexing| usize::from(indexing.dimensions));
        let group = match kernel.required_group {
            Some(sizes) => {
                let needed = sizes.iter().rposition(|size| *size > 1).map_or(1, |last| last + 1);
                sizes[..dimensions.max(needed)].to_vec()
            }
            None => DEFAULT_GROUP[dimensions - 1].to_vec(),
        };
        // A work-item may walk through more dimensions than the launch has, as over the row of a matrix.
        let mut lengths = Vec::new();
        kernel.params.iter().for_each(|param| collect_lengths(&param.name, &param.ty, &mut lengths));
        let walked = match indexing.is_some_and(|indexing| indexing.multiplies) {
            true if lengths.iter().any(|name| name == "nz" || name == "depth") => 3,
            true if !lengths.is_empty() => 2,
            _ => 1,
        };
        Self { kernel, rank: group.len().max(walked), group }
    }
}

/// A value of `n` that every group size divides.
pub fn default_n(kernels: &[Shaped]) -> u64 {
    let rank = kernels.iter().map(|kernel| kernel.rank).max().unwrap_or(1);
    let sizes = kernels.iter().flat_map(|kernel| &kernel.group);
    let multiple =
        sizes.fold(1, |multiple: u64, &size| (multiple / gcd(multiple, size)).saturating_mul(size));
    DEFAULT_N[rank - 1].next_multiple_of(multiple)
}

/// Whether a value of this name and type stands for a length.
pub fn is_length(name: &str, scalar: Scalar) -> bool {
    use Scalar::*;
    let name = plain(name);
    let is_counted = |prefix| name.strip_prefix(prefix).is_some_and(|rest| LENGTHS.contains(&rest));
    matches!(scalar, Short | Ushort | Int | Uint | Long | Ulong)
        && !name.is_empty()
        && (AXES.contains(&name.as_str()) || COUNTING.into_iter().any(is_counted))
}

fn collect_lengths(name: &str, ty: &Type, lengths: &mut Vec<String>) {
    match ty {
        Type::Scalar(of) | Type::Vector { of, .. } if is_length(name, *of) => lengths.push(plain(name)),
        Type::Struct { fields, .. } => {
            fields.iter().for_each(|field| collect_lengths(&field.name, &field.ty, lengths));
        }
        _ => {}
    }
}

fn plain(name: &str) -> String {
    name.to_lowercase().replace('_', "")
}
