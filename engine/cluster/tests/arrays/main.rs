//! Global arrays on real MPI jobs. Starting a job is the slow part, so each runs every check.

mod collectives;
mod devices;
mod model;
mod mpirun;
mod one_sided;

use clferry_cluster::arrays::mpi::traits::{Communicator, CommunicatorCollectives};
use clferry_cluster::arrays::{self, Complex, Error, GlobalArray, Group, Layout, mpi};

type Result<T = ()> = std::result::Result<T, Error>;

const TCP: &str = "--mca btl self,tcp --mca btl_tcp_if_include lo";

fn check_everything(world: &Group) -> Result {
    one_sided::random_operations_match_a_model::<i32, 1>(world)?;
    one_sided::random_operations_match_a_model::<f64, 2>(world)?;
    one_sided::random_operations_match_a_model::<Complex<f32>, 3>(world)?;
    one_sided::random_operations_match_a_model::<i64, 7>(world)?;
    one_sided::concurrent_accumulates_lose_nothing::<f32>(world)?;
    one_sided::concurrent_accumulates_lose_nothing::<Complex<f64>>(world)?;
    one_sided::large_operations_keep_their_order(world)?;
    one_sided::increments_and_accumulates_exclude_each_other(world)?;
    one_sided::each_task_is_done_once(world)?;
    one_sided::bad_arguments_change_nothing(world)?;
    collectives::ghosts_show_their_neighbours::<1>(world)?;
    collectives::ghosts_show_their_neighbours::<2>(world)?;
    collectives::ghosts_show_their_neighbours::<3>(world)?;
    collectives::whole_arrays_match_a_model(world)?;
    collectives::large_matrices_are_tiled(world)?;
    collectives::teams_work_apart(world)?;
    collectives::blocks_of_a_site_are_neighbours(world)?;
    collectives::a_dropped_array_serves_the_others(world)?;
    devices::only_what_has_changed_moves(world)?;
    devices::failures_reach_every_rank(world)
}

fn run_everything() {
    arrays::run(check_everything).expect("MPI starts");
}

#[test]
fn one_rank() {
    mpirun::pass(&[""], "", || {
        run_everything();
        assert!(matches!(arrays::run(|_| Result::Ok(())), Err(Error::NoMpi)));
        let elsewhere =
            std::thread::spawn(|| matches!(arrays::run(|_| Result::Ok(())), Err(Error::OtherThread)));
        assert!(elsewhere.join().unwrap());
    });
}

#[test]
fn four_ranks_that_share_memory() {
    mpirun::pass(&[""; 4], "", run_everything);
}

#[test]
fn four_ranks_at_two_sites() {
    mpirun::pass(&["east", "west", "east", "west"], "", run_everything);
}

#[test]
fn three_ranks_over_tcp() {
    mpirun::pass(&[""; 3], &format!("{TCP} --mca osc pt2pt"), run_everything);
}

#[test]
fn two_ranks_of_a_program_that_has_its_own_mpi() {
    mpirun::pass(&[""; 2], "", || {
        let universe = mpi::initialize().unwrap();
        let world = universe.world();
        run_everything();
        let alone = world.split_by_color(mpi::topology::Color::with_value(world.rank())).unwrap();
        assert_eq!(arrays::run_on(&alone, |group| Result::Ok(group.ranks())).unwrap(), 1);
        world.barrier();
    });
}

/// The job must end with this in its output.
fn fail(sites: &[&str], options: &str, reason: &str, work: impl FnOnce(&Group) -> Result) {
    if let Some(mpirun::Ended { status, output }) = mpirun::launch(sites, options, || _ = arrays::run(work)) {
        assert!(status == Some(1) && output.contains(reason), "{status:?}\n{output}");
    }
}

#[test]
fn an_error_on_one_rank_ends_the_job() {
    fail(&[""; 2], "", "rank 1 ends the job: the patch [0..9] does not lie", |world| {
        let array = GlobalArray::<f64, 1>::new(&world.split(0)?, &Layout::regular([8]))?;
        let length = 8 + world.rank();
        array.get(0..length, &mut vec![0.0; length])?;
        array.sync()
    });
}

#[test]
fn a_panic_on_one_rank_ends_the_job() {
    fail(&[""; 2], "", "rank 1 ends the job: it has panicked", |world| {
        let mut array = GlobalArray::<f64, 1>::new(world, &Layout::regular([8]))?;
        array.with_block(|_| assert_eq!(world.rank(), 0))
    });
}

#[test]
fn ranks_that_disagree_are_told_so() {
    fail(&[""; 2], "", "the ranks have made different collective calls", |world| {
        let made = GlobalArray::<f64, 1>::new(world, &Layout::regular([8 + world.rank()]));
        assert!(matches!(made, Err(Error::OutOfStep)));
        Ok(())
    });
}

#[test]
fn a_network_without_windows_is_explained() {
    fail(&["east", "west"], &format!("{TCP} --mca osc rdma"), "--mca osc sm,pt2pt", |world| {
        GlobalArray::<f64, 1>::new(world, &Layout::regular([8])).map(drop)
    });
}
