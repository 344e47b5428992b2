//! Launches kernels so that they can be stopped, and resumed on any device. `docs/stops.md` describes it.
//!
//! A launch that is proven short goes to the device whole. Any other becomes a [`Flight`], which the device gets
//! a little at a time: as *parts*, boxes of groups that are proven short, or as *slices* of a stoppable kernel.

mod analysis;
mod board;
mod flight;
mod grid;
mod groups;
mod parts;
mod programs;
mod route;
mod slices;
mod stoppable;
mod suspended;
mod tempo;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use clferry_compiler::stop::{Survey, Variant};
use clferry_protocol::{Arg, Launch, Program, ProgramId, View, Work};
use parking_lot::{Mutex, RwLock};

pub use self::flight::Flight;
pub use self::grid::{LARGEST_CHOSEN, slab};
pub use self::suspended::{StoppedKernel, StoppedPlace, Suspended};

use self::analysis::Analysis;
use self::board::Board;
use self::grid::Grid;
use self::programs::Programs;
use self::route::{Route, Way};
use self::stoppable::Code;
use self::tempo::{Stops, Tempo};
use crate::device::{self, Device, DeviceError, DeviceInfo, Pending, Queue, TASKS, Tasks, Toolchain};

/// Of the kernels that a migration prepares its target for.
const MOST_RECENT: usize = 32;

/// An open device, with the kernels that have been made for it.
pub struct Launcher {
    device: Arc<dyn Device>,
    /// Or how to get one.
    toolchain: Result<Toolchain, &'static str>,
    /// A program without one runs as its author wrote it.
    analyses: RwLock<HashMap<ProgramId, Arc<Analysis>>>,
    /// Those that [`Self::build`] has succeeded for.
    built: RwLock<BTreeSet<ProgramId>>,
    programs: Programs,
    /// By kernel, the task that replaces it here. Set once the tasks are built.
    stand_ins: OnceLock<BTreeMap<String, String>>,
    tempo: Mutex<Tempo>,
    /// Those that no flight is using.
    boards: Mutex<Vec<Board>>,
    /// The latest flight of each kernel, the oldest first.
    recent: Mutex<Vec<Itinerary>>,
    notices: Mutex<Notices>,
}

/// A launch, and the code that it runs as.
#[derive(Clone)]
pub struct Itinerary {
    launch: Launch,
    route: Route,
}

#[derive(Default)]
struct Notices {
    known: BTreeSet<String>,
    untold: Vec<String>,
}

pub enum Departure {
    Whole(Box<dyn Pending>),
    /// The device has nothing of it yet.
    Flight(Box<Flight>),
}

impl Launcher {
    pub fn open(info: &DeviceInfo) -> Result<Arc<Self>, DeviceError> {
        Self::new(device::open(info)?, Toolchain::find().cloned())
    }

    pub fn new(
        device: Arc<dyn Device>,
        toolchain: Result<Toolchain, &'static str>,
    ) -> Result<Arc<Self>, DeviceError> {
        let tempo = Mutex::new(Tempo::from_env(device.info())?);
        let (analyses, built, stand_ins, boards, recent, notices) = Default::default();
        Ok(Arc::new(Self {
            programs: Programs::new(&device),
            device,
            toolchain,
            analyses,
            built,
            stand_ins,
            tempo,
            boards,
            recent,
            notices,
        }))
    }

    pub fn device(&self) -> &Arc<dyn Device> {
        &self.device
    }

    pub fn build(&self, id: ProgramId, program: &Program) -> Result<(), DeviceError> {
        self.give(id, program).map(|()| _ = self.built.write().insert(id))
    }

    /// Whether [`Self::build`] has succeeded for it.
    pub fn has(&self, id: ProgramId) -> bool {
        self.built.read().contains(&id)
    }

    /// Releases all that was made for the program. No launch of it may be under way.
    pub fn forget(&self, id: ProgramId) {
        self.built.write().remove(&id);
        self.analyses.write().remove(&id);
        self.recent.lock().retain(|itinerary| itinerary.launch.program != id);
        self.tempo.lock().forget(id);
        self.programs.forget(id);
    }

    /// Gives the device what the compiler makes of the program or, failing that, the program itself.
    fn give(&self, id: ProgramId, program: &Program) -> Result<(), DeviceError> {
        if self.tempo.lock().stops == Stops::Launches {
            return self.device.build(id, program);
        }
        let regenerated =
            self.toolchain.clone().map_err(String::from).and_then(|it| Analysis::new(it, program)).and_then(
                |analysis| {
                    let built = self.programs.build_as(id, &analysis.plain, &analysis.options);
                    built.map(|()| analysis).map_err(|error| error.to_string())
                },
            );
        match regenerated {
            Ok(analysis) => _ = self.analyses.write().insert(id, Arc::new(analysis)),
            Err(reason) => {
                self.device.build(id, program)?;
                self.note(format!("the run can stop only between launches: {}", headline(&reason)));
            }
        }
        Ok(())
    }

    /// Whether the device has the program as its author wrote it, since the compiler could make nothing of it.
    pub fn runs_as_written(&self, id: ProgramId) -> bool {
        self.has(id) && !self.analyses.read().contains_key(&id)
    }

    /// Does nothing on a device that runs no tasks, or has them already.
    pub fn build_tasks(&self, tasks: Option<&Tasks>) -> Result<(), DeviceError> {
        if let Some(tasks) =
            tasks.filter(|_| self.device.info().runs_tasks() && self.stand_ins.get().is_none())
        {
            self.device.build_tasks(tasks)?;
            self.stand_ins.get_or_init(|| tasks.stand_ins.clone());
        }
        Ok(())
    }

    /// Does now whatever would hold up launches like these.
    pub fn foresee(&self, launches: &[Launch]) -> Result<(), DeviceError> {
        let mut ranges = HashMap::<_, Vec<_>>::new();
        for launch in
            launches.iter().filter(|launch| launch.program != TASKS && self.stand_in(launch).is_none())
        {
            let route = self.route(launch);
            let local = match &route {
                Some(route @ Route { way: Way::Slices { .. }, .. }) => {
                    Code::build(self, launch, route)?;
                    continue;
                }
                Some(route) => route.local_of_parts(launch),
                None => self.whole(launch).range.local,
            };
            let range = clferry_protocol::Range { local, ..launch.range };
            ranges.entry(launch.program).or_default().push((launch.kernel.clone(), range));
        }
        ranges.iter().try_for_each(|(&program, ranges)| self.device.foresee(program, ranges))
    }

    /// What may be under way when the job leaves this device.
    pub fn itineraries(&self) -> Vec<Itinerary> {
        self.recent.lock().clone()
    }

    /// Does now whatever would hold up such a launch when it arrives from another device.
    pub fn expect(&self, Itinerary { launch, route }: &Itinerary) -> Result<(), DeviceError> {
        match route.way {
            Way::Parts { .. } => parts::prepare(self, launch, route).map(drop),
            Way::Slices { .. } => Code::build(self, launch, route)?.rehearse(self, launch),
        }
    }

    /// `queue` is for work that goes whole.
    pub fn submit(self: &Arc<Self>, queue: Queue, work: &Work) -> Result<Departure, DeviceError> {
        let Work::Launch(launch) = work else {
            return self.device.submit(queue, work).map(Departure::Whole);
        };
        if let Some(task) = self.stand_in(launch) {
            let (device, kernel) = (&self.device.info().id, &launch.kernel);
            self.note(format!("on {device}, the task {task} replaces the kernel {kernel}"));
            let args = launch.args.iter().filter(|arg| !matches!(arg, Arg::Local(_))).cloned().collect();
            let call = Launch { program: TASKS, kernel: task.into(), range: launch.range, args };
            return self.device.submit(queue, &Work::Launch(call)).map(Departure::Whole);
        }
        match self.route(launch) {
            Some(route) => {
                self.resume(launch, &Suspended::at_start(launch, route)).map(Box::new).map(Departure::Flight)
            }
            None => self.device.submit(queue, &Work::Launch(self.whole(launch))).map(Departure::Whole),
        }
    }

    /// Takes up a launch where it was suspended, here or elsewhere.
    pub fn resume(self: &Arc<Self>, launch: &Launch, from: &Suspended) -> Result<Flight, DeviceError> {
        let flight = Flight::new(self, launch, from)?;
        // Its buffers may be gone by the time that it is rehearsed, which touches none.
        let args = launch.args.iter().map(|arg| match arg {
            Arg::Buffer(_) => Arg::Buffer(View::NULL),
            arg => arg.clone(),
        });
        let launch = Launch { kernel: launch.kernel.clone(), args: args.collect(), ..*launch };
        let mut recent = self.recent.lock();
        recent.retain(|it| (it.launch.program, &it.launch.kernel) != (launch.program, &launch.kernel));
        if recent.len() == MOST_RECENT {
            recent.remove(0);
        }
        recent.push(Itinerary { launch, route: from.route.clone() });
        Ok(flight)
    }

    /// Every view that the work may write. Whatever is not named is left out of the next checkpoint.
    pub fn writes(&self, work: &Work) -> Vec<View> {
        let launch = match work {
            Work::Copy { to, .. } | Work::Fill { to, .. } => return vec![*to],
            Work::Launch(launch) => launch,
        };
        let proven = self.with_survey(launch, |_, survey| {
            let written = launch.args.iter().zip(&survey.writes).filter(|&(_, &writes)| writes);
            written
                .filter_map(|(arg, _)| if let Arg::Buffer(view) = arg { Some(*view) } else { None })
                .filter(|&view| view != View::NULL)
                .collect()
        });
        proven.filter(|_| self.stand_in(launch).is_none()).unwrap_or_else(|| work.views())
    }

    /// The longest that a flight has taken to stop here.
    pub fn landing(&self) -> Duration {
        self.tempo.lock().landing
    }

    /// What the user should hear, each thing once.
    pub fn take_notices(&self) -> Vec<String> {
        std::mem::take(&mut self.notices.lock().untold)
    }

    pub fn note(&self, notice: String) {
        let Notices { known, untold } = &mut *self.notices.lock();
        untold.extend(known.insert(notice.clone()).then_some(notice));
    }

    /// The task that replaces the launch's kernel here.
    fn stand_in(&self, launch: &Launch) -> Option<&str> {
        self.stand_ins.get()?.get(&*launch.kernel).filter(|_| launch.program != TASKS).map(String::as_str)
    }

    fn with_survey<T>(&self, launch: &Launch, then: impl FnOnce(&Analysis, &Survey) -> T) -> Option<T> {
        let analysis = self.analyses.read().get(&launch.program).cloned()?;
        analysis.survey(&launch.kernel).map(|survey| then(&analysis, survey))
    }

    /// The launch as the plain kernel takes it.
    fn whole(&self, launch: &Launch) -> Launch {
        let part = self.with_survey(launch, |_, survey| {
            let grid = Grid::choose(&launch.range, survey, self.device.info())?;
            let local = if survey.sees_groups { Some(grid.local) } else { launch.range.local };
            Some(grid.part(launch, ([0; 3], grid.groups), local, survey.takes_extent))
        });
        part.flatten().unwrap_or_else(|| launch.clone())
    }

    /// `None` if the launch is to run whole.
    fn route(&self, launch: &Launch) -> Option<Route> {
        self.with_survey(launch, |analysis, survey| self.choose(launch, analysis, survey)).flatten()
    }

    fn choose(&self, launch: &Launch, analysis: &Analysis, survey: &Survey) -> Option<Route> {
        let (kernel, grid) = (&launch.kernel, Grid::choose(&launch.range, survey, self.device.info())?);
        let is_drill = self.tempo.lock().stops == Stops::Everywhere;
        let estimate = if is_drill { survey.worst_case() } else { grid.estimate(launch, survey) };
        let route = |way| Route { local: grid.local, options: analysis.options.clone(), way };
        let (source, &Survey { takes_extent, sees_groups, .. }) = (analysis.plain.clone(), survey);
        let parts = |work| route(Way::Parts { source, takes_extent, sees_groups, work });

        let short_work = estimate.short_work();
        if short_work.is_some_and(|work| self.tempo.lock().is_short(launch, work, &grid))
            || estimate.work.is_some_and(|work| self.tempo.lock().is_brief(work, &grid))
        {
            return None;
        }
        if let Some(obstacle) = &survey.obstacle {
            self.note(format!("the kernel {kernel} can stop only between launches: {obstacle}"));
            return None;
        }
        if let Some(work) = short_work.filter(|&work| self.tempo.lock().suits_parts(work)) {
            return Some(parts(work));
        }
        let mut variant = Variant::default();
        (variant.dimensions, variant.local, variant.is_ragged) =
            (launch.range.dimensions, grid.local, grid.is_ragged());
        variant.local_bytes.extend(local_arguments(launch));
        variant.pacing = estimate.pacing;
        let may_wait = survey.may_wait && estimate.work.is_none();
        let made = analysis.stoppable(kernel, &variant);
        // A group that cannot stop where it spins would wait for ever for one that has stopped.
        if let Some(obstacle) = made.iter().flat_map(|code| &code.obstacles).next().filter(|_| may_wait) {
            self.note(format!("the kernel {kernel} can stop only between launches: {obstacle}"));
            return None;
        }
        let sliced = made.and_then(|code| {
            for obstacle in &code.obstacles {
                self.note(format!(
                    "the kernel {kernel} cannot stop everywhere, and stops at the next safe place: {obstacle}"
                ));
            }
            let route = route(Way::Slices { code, marks: estimate.marks, may_wait });
            Code::build(self, launch, &route).map(|_| route).map_err(|error| error.to_string())
        });
        Some(sliced.unwrap_or_else(|reason| {
            self.note(format!(
                "the kernel {kernel} can stop only between work-groups: {}",
                headline(&reason)
            ));
            parts(estimate.work.unwrap_or(u64::MAX))
        }))
    }
}

/// The sizes of a launch's `local` arguments.
fn local_arguments(launch: &Launch) -> impl Iterator<Item = u64> {
    launch.args.iter().filter_map(|arg| if let Arg::Local(bytes) = *arg { Some(bytes) } else { None })
}

/// All the local memory of a launch whose kernel `declares` so many bytes for itself.
pub fn local_memory(launch: &Launch, declares: u64) -> u64 {
    local_arguments(launch).fold(declares, u64::saturating_add)
}

/// The first two lines of a compiler's message, as one.
pub fn headline(message: &str) -> String {
    message.lines().take(2).collect::<Vec<_>>().join(" ")
}
