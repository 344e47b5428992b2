//! Special registers.

use super::body::Body;
use super::{Result, unsupported};
use crate::ir::{Binary, Cast, Elem, Op, Query, Ty, Value};

const WARP_SIZE: u64 = 32;

/// How the names begin of those that tell of warps, clusters, clocks or the chip.
const HARDWARE_REGISTERS: [&str; 16] = [
    "%aggr_smem",
    "%clock",
    "%cluster",
    "%current_graph",
    "%dynamic_smem",
    "%envreg",
    "%globaltimer",
    "%gridid",
    "%is_explicit",
    "%lanemask",
    "%ncluster",
    "%nsmid",
    "%nwarpid",
    "%pm",
    "%smid",
    "%total_smem",
];

impl Body<'_, '_, '_> {
    /// `None` if the name cannot be one.
    pub fn special_register(&mut self, name: &str) -> Result<Option<Value>> {
        let (register, axis) = name.split_once('.').unwrap_or((name, ""));
        let query = match register {
            "%tid" => Query::LocalId,
            "%ntid" => Query::LocalSize,
            "%ctaid" => Query::GroupId,
            "%nctaid" => Query::NumGroups,
            "WARP_SZ" => return Ok(Some(self.constant(WARP_SIZE, Elem::I32))),
            "%laneid" => return Ok(Some(self.place_in_warps(Binary::URem))),
            "%warpid" => return Ok(Some(self.place_in_warps(Binary::UDiv))),
            _ if HARDWARE_REGISTERS.iter().any(|start| name.starts_with(start)) => {
                return unsupported(format!("the special register `{name}`"));
            }
            _ => return Ok(None),
        };
        Ok((0..).zip(["x", "y", "z"]).find(|&(_, it)| it == axis).map(|(axis, _)| self.query(query, axis)))
    }

    fn query(&mut self, query: Query, axis: u8) -> Value {
        let wide = self.emit(Op::WorkItem(query, axis), &[], Ty::I64);
        self.cast(Cast::Trunc, wide, Elem::I32)
    }

    /// Warps are runs of threads, with x changing fastest.
    fn place_in_warps(&mut self, division: Binary) -> Value {
        let mut thread = self.query(Query::LocalId, 2);
        for axis in [1, 0] {
            let (size, id) = (self.query(Query::LocalSize, axis), self.query(Query::LocalId, axis));
            let before = self.binary(Binary::Mul, thread, size);
            thread = self.binary(Binary::Add, before, id);
        }
        self.with_constant(division, thread, WARP_SIZE)
    }
}
