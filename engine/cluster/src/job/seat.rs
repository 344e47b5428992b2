//! What a launcher tells a process of its place, before any MPI call.

use std::env;

/// The variables for the rank, the number of ranks and the rank on its node: of Open MPI, of MPICH and of Slurm.
/// Slurm's come last, since an `mpirun` within an allocation passes on those of its own daemons.
const LAUNCHERS: [[&str; 3]; 3] = [
    ["OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"],
    ["PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID"],
    ["SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"],
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Seat {
    pub rank: usize,
    pub ranks: usize,
    /// Among the ranks of its node.
    pub local_rank: usize,
}

impl Seat {
    /// Set to `off`, it makes a process work by itself under any launcher.
    pub const SWITCH: &str = "CLFERRY_MPI";

    /// Present if this process is one of several that a launcher has started.
    pub fn from_env() -> Option<Self> {
        Self::read(|name| env::var(name).ok())
    }

    fn read(variable: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let number = |name| variable(name)?.trim().parse::<usize>().ok();
        let (rank, ranks) = LAUNCHERS.iter().find_map(|[rank, ranks, _]| number(rank).zip(number(ranks)))?;
        let local_rank = LAUNCHERS.iter().find_map(|[.., local]| number(local)).unwrap_or(rank);
        let is_off = variable(Self::SWITCH).is_some_and(|value| value.trim().eq_ignore_ascii_case("off"));
        (ranks > 1 && rank < ranks && !is_off).then_some(Self { rank, ranks, local_rank })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seat(variables: &str) -> Option<[usize; 3]> {
        let find = |name: &str| variables.split(' ').find_map(|it| it.strip_prefix(name)?.strip_prefix('='));
        Seat::read(|name| find(name).map(str::to_owned)).map(|it| [it.rank, it.ranks, it.local_rank])
    }

    #[test]
    fn the_innermost_launcher_counts_and_a_batch_script_is_no_rank() {
        let srun = "SLURM_PROCID=5 SLURM_STEP_NUM_TASKS=8 SLURM_LOCALID=1";
        assert_eq!(seat(srun), Some([5, 8, 1]));
        assert_eq!(seat(&format!("{srun} PMI_RANK=5 PMI_SIZE=8")), Some([5, 8, 1]));
        assert_eq!(seat(&format!("{srun} OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=1")), None);
        assert_eq!(seat(&format!("{srun} CLFERRY_MPI=off")), None);
        assert_eq!(seat("SLURM_PROCID=0 SLURM_NTASKS=8"), None);
    }
}
