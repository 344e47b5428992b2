//! Takes a drill's steps in order, each at its moment.

use std::thread;
use std::time::{Duration, Instant};

use clferry_engine::control::Request;
use clferry_engine::event::State;

use super::marks::next_mark;
use super::observer::Observer;
use super::script::{Act, Condition, Step, When};
use super::stage::Process;
use super::verdict::{Done, RunVerdict, Standing, StepVerdict, Verdict, percent};
use super::{Mishap, Mode, Rehearsal, outputs};
use crate::DrillKind;

/// A run that somebody watches takes this long at least, if nothing happens to it.
const WATCHED_JOB: Duration = Duration::from_secs(10);
/// How often a creeping mark moves.
const CREEP: Duration = Duration::from_millis(100);
/// How far a watched run goes on by itself after a step, so that a pause ends with a launch.
const WATCHED_LEAD: f64 = 0.01;

pub struct Director<'a, 'sink> {
    pub rehearsal: &'a Rehearsal,
    pub observer: &'a Observer<'sink>,
    /// The steps for this machine.
    steps: Vec<Step>,
    /// The index of the first step after the one under way.
    next: usize,
    /// The process that the drill last started for each run.
    pub processes: Vec<Process>,
    /// The runs and ids of the checkpoints that were corrupted.
    pub corrupted: Vec<(usize, u64)>,
}

impl<'a, 'sink> Director<'a, 'sink> {
    pub fn new(rehearsal: &'a Rehearsal, observer: &'a Observer<'sink>) -> Self {
        let steps =
            rehearsal.script.steps.iter().filter(|step| rehearsal.cast.takes(step)).cloned().collect();
        Self { rehearsal, observer, steps, next: 0, processes: Vec::new(), corrupted: Vec::new() }
    }

    pub fn direct(mut self) -> Verdict {
        let (began, Rehearsal { script, cast, stage, .. }) = (Instant::now(), self.rehearsal);
        self.show_devices();
        self.say(DrillKind::Started, format!("{} begins", script.name), None);
        let mut halt = self.start_runs().err().map(|mishap| self.explain(mishap));
        let mut steps = Vec::new();
        // A step for a machine with no spare only stands in for others, so it is not missed.
        for step in
            script.steps.iter().filter(|step| cast.takes(step) || step.condition != Some(Condition::NoSpare))
        {
            let mut verdict = StepVerdict::not_reached(steps.len() + 1, step.act.verb(), self.describe(step));
            if !cast.takes(step) {
                verdict.skip(match step.condition {
                    Some(Condition::VectorEngine) => "left out: no vector engine takes runs",
                    _ => "left out: there is no spare device",
                });
            } else if halt.is_none() {
                let began = Instant::now();
                match self.take(step) {
                    Ok(done) => verdict.judge(done, &script.expect),
                    Err(mishap) => {
                        verdict.fail(self.explain(mishap));
                        halt = Some(verdict.detail.clone());
                    }
                }
                verdict.elapsed_s = began.elapsed().as_secs_f64();
                let text = format!("{}: {}", verdict.step, verdict.detail);
                self.say(DrillKind::Step, text, Some(verdict.standing != Standing::Failed));
            }
            steps.push(verdict);
        }
        let halt = halt.or_else(|| self.finish().err().map(|mishap| self.explain(mishap)));
        let runs = self.all().map(|run| self.judge(run, halt.is_some())).collect();
        let verdict = Verdict::new(self.rehearsal, &self.observer.look(), steps, runs, halt, began.elapsed());
        if !verdict.passed {
            stage.kill_all();
        }
        self.say(DrillKind::Verdict, verdict.summary(), Some(verdict.passed));
        verdict
    }

    fn start_runs(&mut self) -> Result<(), Mishap> {
        let Rehearsal { script, stage, undisturbed, .. } = self.rehearsal;
        for (job, (device, _)) in script.jobs.iter().zip(undisturbed) {
            let every = job.every.map(|every| format!("--every={}", humantime::format_duration(every)));
            let options = [Some("--paused".into()), every, job.keep.map(|keep| format!("--keep={keep}"))];
            self.processes.push(stage.run(
                job,
                &device.uuid,
                &options.into_iter().flatten().collect::<Vec<_>>(),
            )?);
        }
        self.all().try_for_each(|run| self.await_start(run))?;
        self.all().try_for_each(|run| self.set_off(run))
    }

    /// Waits until the run's newest process takes requests.
    pub fn await_start(&self, run: usize) -> Result<(), Mishap> {
        let process = &self.processes[run];
        while !self.run(run).and_then(|run| Ok(run.status()?)).is_ok_and(|status| status.pid == process.pid())
        {
            if process.ended()?.is_some() {
                return process.result::<serde_json::Value>().and(Err(Mishap("it had finished".into())));
            }
            self.nap()?;
        }
        Ok(())
    }

    /// Lets a run that began paused go as far as the steps to come allow.
    pub fn set_off(&self, run: usize) -> Result<(), Mishap> {
        let mark = self.leash(run, 0.0);
        self.ask(run, &Request::Hold { at: mark, then: mark })?;
        self.ask(run, &Request::Resume).map(drop)
    }

    fn take(&mut self, step: &Step) -> Result<Done, Mishap> {
        let marks: Vec<_> = self.all().map(|run| self.next_mark(run)).collect();
        self.next += 1;
        if let When::At(_) = step.when {
            self.approach(&marks)?;
        }
        for (run, at) in marks.into_iter().enumerate() {
            self.hold(run, at, self.leash(run, at.unwrap_or_default()));
        }
        match step.when {
            When::Next => {}
            When::At(_) => step.runs.iter().try_for_each(|&run| {
                self.ask(run, &Request::AwaitHold).map(drop).map_err(|mishap| self.blame(&[run], mishap))
            })?,
            When::After(delay) => {
                let began = Instant::now();
                while began.elapsed() < delay && !step.runs.iter().all(|&run| self.is(run, State::Finished)) {
                    self.nap()?;
                }
            }
        }
        match self.rehearsal.setup.mode {
            Mode::Practice { notice } => self.practise(step, notice),
            _ => self.act(step),
        }
    }

    /// Lets the runs go to their ends.
    fn finish(&self) -> Result<(), Mishap> {
        self.approach(&vec![Some(1.0); self.processes.len()])?;
        self.all().for_each(|run| self.hold(run, None, None));
        let has_operator = self.rehearsal.setup.mode != Mode::Headless;
        while self
            .all()
            .any(|run| self.is(run, State::Running) || has_operator && self.is(run, State::Paused))
        {
            self.nap()?;
        }
        self.nap()
    }

    fn judge(&self, run: usize, was_cut_short: bool) -> RunVerdict {
        let Rehearsal { script, undisturbed, .. } = self.rehearsal;
        let expected = script.expect.output.as_ref().map(|output| output.value);
        let state = self.state(run).ok();
        outputs::judge(self.name(run), state.as_deref(), &undisturbed[run], expected, was_cut_short)
    }

    /// The mark of the run's next step.
    pub fn next_mark(&self, run: usize) -> Option<f64> {
        next_mark(&self.steps[self.next..], run)
    }

    /// How far a run that is at `here` may go before the next step begins.
    fn leash(&self, run: usize, here: f64) -> Option<f64> {
        let will_creep = self.steps.get(self.next).is_none_or(|step| matches!(step.when, When::At(_)));
        match self.next_mark(run) {
            mark if self.rehearsal.setup.mode == Mode::Headless || !will_creep => mark,
            mark => Some(mark.unwrap_or(1.0).min(here + WATCHED_LEAD)),
        }
    }

    /// Brings watched runs up to their marks at a pace that can be followed.
    fn approach(&self, marks: &[Option<f64>]) -> Result<(), Mishap> {
        if self.rehearsal.setup.mode == Mode::Headless {
            return Ok(());
        }
        let ways = self.all().filter_map(|run| Some(marks[run]? - self.live_progress(run)?));
        self.creep(marks, WATCHED_JOB.mul_f64(ways.fold(0.0, f64::max)))
    }

    /// Moves each run's mark evenly from where the run is to its goal. It takes all of `time`.
    pub fn creep(&self, goals: &[Option<f64>], time: Duration) -> Result<(), Mishap> {
        let began = Instant::now();
        let origins: Vec<_> = self.all().map(|run| self.live_progress(run).unwrap_or_default()).collect();
        while let Some(left) = time.checked_sub(began.elapsed()) {
            let part = 1.0 - left.div_duration_f64(time);
            for (run, (origin, goal)) in origins.iter().zip(goals).enumerate() {
                let mark = goal.map(|goal| origin + (goal - origin) * part);
                self.hold(run, mark, mark);
            }
            thread::sleep(CREEP.min(left));
            self.nap()?;
        }
        Ok(())
    }

    /// A run without a process needs no holding.
    fn hold(&self, run: usize, at: Option<f64>, then: Option<f64>) {
        let _ = self.ask(run, &Request::Hold { at, then });
    }

    /// Whatever fails after an interruption fails because of it.
    fn explain(&self, Mishap(symptom): Mishap) -> String {
        if self.rehearsal.setup.is_interrupted() { "the drill was interrupted".into() } else { symptom }
    }

    /// Blames a mishap on the end of one of `runs`, if one has finished.
    pub fn blame(&self, runs: &[usize], symptom: Mishap) -> Mishap {
        let mut states = runs.iter().filter_map(|&run| self.state(run).ok());
        states.find(|state| state.state == State::Finished).map_or(symptom, |state| {
            let hint = match state.start.progress {
                Some(_) => "",
                None => "; a loop with `until` has no progress for `at` to go by",
            };
            Mishap(format!("{} ended too early for this step{hint}", state.name))
        })
    }

    fn describe(&self, step: &Step) -> String {
        let Rehearsal { script, cast, .. } = self.rehearsal;
        let mut words = match step.when {
            When::Next => Vec::new(),
            When::At(mark) => vec![format!("at {}", percent(mark))],
            When::After(delay) => vec![format!("after {}", humantime::format_duration(delay))],
        };
        words.push(if let Act::Readmit { .. } = step.act { "readmit" } else { step.act.verb() }.into());
        if step.runs.len() < script.jobs.len() && !step.act.is_on_device() {
            words.push(self.names(&step.runs));
        }
        words
            .extend(step.act.devices().into_iter().map(|(word, name)| format!("{word}{}", cast.spell(name))));
        words.join(" ")
    }
}
