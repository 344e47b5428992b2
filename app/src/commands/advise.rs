//! `migrate --dry-run`: what a move would cost and bring. The run hears nothing of it.

use clferry_engine::device;
use clferry_engine::probe::store;
use clferry_engine::runs::Home;
use clferry_sessions::advice::{Advice, Basis};
use clferry_sessions::state::RunState;
use clferry_sessions::{Follower, Session};

use super::Result;
use crate::exit::Status;
use crate::output::Output;
use crate::text;

pub fn migration(home: &Home, name: &str, device: &str, out: &mut Output) -> Result {
    let status = home.run(name)?.status()?;
    anyhow::ensure!(status.state.is_live(), "{name} is {}, so it cannot be migrated", status.state);
    out.guard_stdout()?;
    let target = home.gate().select(&device::discover().devices, Some(device))?;
    let session = present(home);
    let run = session.runs.get(name).ok_or_else(|| anyhow::anyhow!("the log of {name} cannot be read"))?;
    run.start.needs.check(&target)?;
    let advice = Advice::new(&session, run, &target);
    out.result(&advice, || words(run, &advice))?;
    Ok(Status::SUCCESS)
}

/// As a workbench would see it now.
fn present(home: &Home) -> Session {
    let (mut session, mut follower) = (Session::default(), Follower::new(home.clone()));
    follower.scan().iter().for_each(|record| session.apply(record));
    while follower.is_behind() {
        follower.poll().iter().for_each(|record| session.apply(record));
    }
    session.measures = store::known(home).iter().collect();
    session
}

fn words(run: &RunState, advice: &Advice) -> String {
    let name = if run.ranks.is_empty() { run.name.clone() } else { format!("rank 0 of {}", run.name) };
    let Advice { from, to, pause_basis, .. } = advice;
    if from == to {
        return format!("{name} is on {to} already");
    }
    let (pause, [changing, all]) =
        (text::seconds(advice.pause_s), [advice.changing_bytes, advice.bytes].map(text::bytes));
    let mut lines = vec![format!(
        "{name} would pause for about {pause} ({pause_basis}), in which {changing} of its {all} move from {from} to {to}"
    )];
    let verdict =
        advice.pays().map_or("", |pays| if pays { ": the move pays" } else { ": the move does not pay" });
    lines.push(match (advice.outlook().zip(advice.time_basis), advice.left_here_s.map(text::seconds)) {
        (Some((there, basis)), Some(here)) => {
            format!("it would end in {there} there ({basis}), and in {here} here{verdict}")
        }
        (Some((there, basis)), None) => format!("it would take {there} there ({basis}){verdict}"),
        (None, Some(here)) => format!("it ends in {here} here, and nothing tells its speed there"),
        (None, None) => "nothing tells its speed there".into(),
    });
    let lacks_probe = advice.time_basis.is_none() && run.has_one_device()
        || matches!(pause_basis, Basis::Transfers | Basis::Guess);
    lines.extend(
        lacks_probe.then(|| format!("`clferry probe --device {from} --device {to}` would measure both")),
    );
    lines.join("\n")
}
