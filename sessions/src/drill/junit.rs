//! A verdict as a JUnit report.

use std::io;
use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::verdict::{Standing, Verdict};

impl Verdict {
    /// Has a test case for each step, and one for each run's output.
    pub fn write_junit(&self, out: impl io::Write) -> io::Result<()> {
        let mut suite = TestSuite::new(&self.name);
        suite.set_time(Duration::from_secs_f64(self.elapsed_s));
        suite.add_properties(self.devices.iter().map(|device| (device.id.as_str(), device.name.as_str())));
        for step in &self.steps {
            let mut case = self.case(format!("{}. {}", step.number, step.step), step.standing, &step.detail);
            case.set_time(Duration::from_secs_f64(step.elapsed_s));
            for (key, value) in serde_json::to_value(step.measures)?.as_object().into_iter().flatten() {
                case.add_properties((!value.is_null()).then_some((key.as_str(), value.to_string().as_str())));
            }
            suite.add_test_case(case);
        }
        for run in &self.runs {
            let standing = if run.passed { Standing::Passed } else { Standing::Failed };
            suite.add_test_case(self.case(format!("output of {}", run.name), standing, &run.detail));
        }
        let mut report = Report::new("clferry drill");
        report.add_test_suite(suite).serialize(out).map_err(io::Error::other)
    }

    fn case(&self, name: String, standing: Standing, detail: &str) -> TestCase {
        let mut status = match standing {
            Standing::Passed => TestCaseStatus::success(),
            Standing::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
            Standing::Skipped | Standing::NotReached => TestCaseStatus::skipped(),
        };
        status.set_message(detail);
        let mut case = TestCase::new(name, status);
        case.set_classname(format!("drill.{}", self.name)).set_system_out(detail);
        case
    }
}
