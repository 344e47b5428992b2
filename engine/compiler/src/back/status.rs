//! How native code tells that a launch has gone wrong.

/// A [`Fault`] or none, as code returns it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Status(pub(super) u32);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// A work-item got to where no valid program does.
    Unreachable,
    /// Only some items of a group reached this one of the barriers that the built code lists.
    DivergentBarrier(u32),
}

impl Status {
    pub const OK: Self = Self(0);

    pub fn fault(self) -> Option<Fault> {
        match self.0 {
            0 => None,
            1 => Some(Fault::Unreachable),
            code => Some(Fault::DivergentBarrier(code - 2)),
        }
    }
}

impl From<Fault> for Status {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Unreachable => Self(1),
            Fault::DivergentBarrier(barrier) => Self(barrier + 2),
        }
    }
}
