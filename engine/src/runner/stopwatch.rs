//! Times the `timed` steps of a workload by the host's clock, without the spells in which the job stands still.

use std::time::Instant;

use crate::workload::StepTime;

#[derive(Clone, Default)]
pub struct Stopwatch {
    times: Vec<StepTime>,
    /// The timed step that the devices' work belongs to.
    step: Option<usize>,
    running_since: Option<Instant>,
}

impl Stopwatch {
    pub fn resume(times: Vec<StepTime>) -> Self {
        Self { times, ..Self::default() }
    }

    pub fn step(&self) -> Option<usize> {
        self.step
    }

    /// Stops, and counts for another step or for none once it is started again.
    pub fn turn_to(&mut self, step: Option<usize>, now: Instant) {
        self.stop(now);
        self.step = step;
    }

    /// Notes that a device is given work from `now` on.
    pub fn start(&mut self, device: &str, now: Instant) {
        let Some(time) = self.current() else { return };
        if time.devices.iter().all(|known| known != device) {
            time.devices.push(device.to_owned());
        }
        self.running_since.get_or_insert(now);
    }

    pub fn stop(&mut self, now: Instant) {
        if let Some(since) = self.running_since.take()
            && let Some(time) = self.current()
        {
            let lap = now.saturating_duration_since(since).as_nanos() as u64;
            time.elapsed_ns = time.elapsed_ns.saturating_add(lap);
        }
    }

    pub fn times(&self, now: Instant) -> Vec<StepTime> {
        let mut stopped = self.clone();
        stopped.stop(now);
        stopped.times
    }

    /// Steps run in order, so it is the last one or a new one.
    fn current(&mut self) -> Option<&mut StepTime> {
        let step = self.step?;
        if self.times.last().is_none_or(|last| last.step != step) {
            self.times.push(StepTime { step, elapsed_ns: 0, devices: Vec::new() });
        }
        self.times.last_mut()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn only_work_in_a_timed_step_counts_also_across_a_restart() {
        let origin = Instant::now();
        let at = |nanos| origin + Duration::from_nanos(nanos);
        let mut watch = Stopwatch::default();
        watch.start("cpu", at(0));
        watch.turn_to(Some(2), at(10));
        watch.start("cpu", at(20));
        watch.start("cpu", at(22));
        watch.stop(at(25));
        watch.start("gpu:0", at(100));

        let mut watch = Stopwatch::resume(watch.times(at(103)));
        watch.turn_to(Some(2), at(200));
        watch.start("cpu", at(200));
        watch.turn_to(Some(3), at(201));
        watch.start("cl:0", at(201));
        watch.turn_to(None, at(205));
        watch.start("cpu", at(205));
        let times = watch.times(at(300)).into_iter().map(|it| (it.step, it.elapsed_ns, it.devices.join(" ")));
        assert_eq!(Vec::from_iter(times), [(2, 9, "cpu gpu:0".into()), (3, 4, "cl:0".into())]);
    }
}
