//! What keys and clicks ask for.

use crossterm::event::{Event, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use serde_json::json;

use clferry_sessions::advice::{Advice, Basis};

use super::synthetic::{START, Script, story};
use super::{after, at, frame, press, records, replaying, screen};
use crate::workbench::actions::{ACTIONS, Screen};
use crate::workbench::app::App;
use crate::workbench::task::{Message, Order, Task};

/// In words, such as `heat: migrate to cl:0`.
fn orders(app: &App) -> Vec<String> {
    let describe = |task: &Task| {
        let Task::Order(order) = task else { return None };
        let (verb, what) = order.describe();
        let run = if let Order::Run { run, .. } = order { format!("{run}: ") } else { String::new() };
        Some(format!("{run}{verb} {what}").trim_end().to_owned())
    };
    app.tasks.iter().filter_map(describe).collect()
}

fn happen(app: &mut App, run: &str, event: &str) {
    let mut script = Script::new();
    script.say(91.0, Some(run), event, json!({}));
    app.absorb(&records(&script.text));
}

fn click(app: &mut App, words: &str) {
    let (screen, targets) = (screen(app, 160, 48), frame(app, 160, 48).1);
    let find =
        |(row, line): (usize, &str)| Some((row as u16, line[..line.find(words)?].chars().count() as u16));
    let (row, column) = screen.lines().enumerate().find_map(find).unwrap();
    let kind = MouseEventKind::Down(MouseButton::Left);
    app.handle(Event::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE }), &targets);
}

#[test]
fn keys_give_their_orders() {
    for (keys, order) in [
        ("c", "heat: checkpoint"),
        ("p", "heat: pause"),
        ("jp", "nbody: resume"),
        ("m\n", "heat: migrate to cl:0"),
        ("sy", "heat: stop"),
        ("Xy", "heat: kill process 4242"),
        ("GDy", "sgemm: remove"),
        ("/SPM\nc", "spmv: checkpoint"),
        (":check\n", "heat: checkpoint"),
        ("3jv", "heat: verify checkpoint 1"),
        ("3w\n", "heat: export checkpoint 2"),
        ("3Dy", "heat: delete checkpoint 2"),
        ("2jey", "evacuate cl:0"),
        ("n\n\n", "launch demo"),
    ] {
        assert_eq!(orders(&after(at(90.0, ""), keys)), [order], "{keys:?}");
    }
    assert_eq!(orders(&after(at(72.0, ""), "/heat\nrj\n")), ["heat: restart on cl:0"]);
}

#[test]
fn what_is_not_confirmed_or_cannot_be_done_is_not_ordered() {
    for keys in ["X\n", "Xn", "X\x1by", "s\n", "2e\n", "2u", "r\n", "Dy", "Gc", "mj\n", "mk\n", "/zzz\nc"] {
        assert_eq!(orders(&after(at(90.0, ""), keys)), [""; 0], "{keys:?}");
    }
}

#[test]
fn deleting_the_last_way_back_must_be_typed_out() {
    assert_eq!(orders(&after(at(72.0, ""), "/heat\nDy\n")), [""; 0]);
    assert_eq!(orders(&after(at(72.0, ""), "/heat\nDdelete\n")), ["heat: remove"]);
    assert_eq!(orders(&after(at(30.0, ""), "3Dy\n")), [""; 0]);
    assert_eq!(orders(&after(at(30.0, ""), "3Ddelete\n")), ["heat: delete checkpoint 1"]);
}

#[test]
fn read_only_mode_and_replays_change_nothing() {
    for mut app in [at(90.0, "read-only = true"), after(replaying(&story()), "f")] {
        for screen in Screen::ALL {
            for spec in ACTIONS.iter().filter(|spec| spec.screens.contains(&screen) && spec.name != "verify")
            {
                app.perform(crate::workbench::actions::Action::Show(screen));
                app.perform(spec.action);
                press(&mut app, "y\n\x1b");
            }
        }
        assert_eq!(orders(&app), [""; 0]);
    }
}

#[test]
fn a_dialog_and_the_selection_keep_their_run_while_rows_move() {
    let mut app = after(at(90.0, ""), "jX");
    happen(&mut app, "heat", "lost");
    happen(&mut app, "aardvark", "paused");
    happen(&mut app, "abacus", "paused");
    press(&mut app, "yc");
    assert_eq!(orders(&app), ["nbody: kill process 4242", "nbody: checkpoint"]);
}

#[test]
fn pasted_text_is_never_taken_for_keys() {
    let mut app = at(90.0, "");
    app.handle(Event::Paste("Xy".into()), &[]);
    press(&mut app, "/");
    app.handle(Event::Paste("nbo\ndy".into()), &[]);
    assert_eq!((orders(&app).len(), app.filter.value()), (0, "nbody"));
}

#[test]
fn the_form_passes_on_what_was_typed() {
    let mut app = after(at(90.0, ""), "n/heat\n\n→↓64↓↓ mine ↓30s↓↓→↓→\n");
    let Some(Task::Order(Order::Launch(job, launch))) = app.tasks.pop() else { panic!("{:?}", app.tasks) };
    assert_eq!(
        (job.workload, job.device.unwrap().id, job.set),
        ("heat".into(), "cl:0".into(), vec!["n=64".into()])
    );
    assert_eq!((&*launch.name, &*launch.every, &*launch.out, launch.paused), ("mine", "30s", "", true));
    assert!(launch.recover);
}

#[test]
fn the_check_after_a_save_has_the_last_word() {
    let mut app = after(at(90.0, ""), "n\n");
    let Some(Task::Check(job)) = app.tasks.pop() else { panic!("{:?}", app.tasks) };
    app.receive(Message::SourceSaved);
    app.receive(Message::Checked(job.clone(), Err("before the save".into())));
    app.receive(Message::Checked(job, Ok(())));
    assert!(screen(&app, 80, 24).contains("it builds for"));
}

#[test]
fn an_idle_gpu_is_sampled_only_when_asked_and_looked_at() {
    let mut app = at(72.0, "");
    let mut sampled = |keys| {
        press(&mut app, keys);
        app.attention().idle_devices.into_iter().collect::<Vec<_>>().join(" ")
    };
    let seen = ["", "2", "a", "1", "2a"].map(&mut sampled);
    assert_eq!(seen, ["", "uuid-cl:1", "uuid-cl:1 uuid-gpu:0", "", "uuid-cl:1"]);
}

#[test]
fn a_pause_is_guessed_until_a_migration_has_measured_it() {
    let estimate = |seconds| {
        let app = at(seconds, "");
        Advice::new(app.session(), app.run().unwrap(), &app.session().devices[1].info)
    };
    let (guess, measured) = (estimate(30.0), estimate(90.0));
    let expected = 1e-3 + 64.0 * 5e-5 + f64::from(128 << 20) / 5e9;
    assert!(guess.pause_basis == Basis::Guess && (guess.pause_s - expected).abs() < 1e-9, "{guess:?}");
    assert_eq!((measured.pause_basis, measured.pause_s), (Basis::ThisRun, 0.031));
}

#[test]
fn replay_keys_move_through_time() {
    let mut app = replaying(&story());
    let mut position = |keys| {
        press(&mut app, keys);
        app.now() - START
    };
    let seen = ["]]", "→", "[", ".", ",,", "L", ">>l", "f", "H", "0"].map(&mut position);
    assert_eq!(seen, [20.0, 25.0, 20.0, 20.25, 19.75, 28.75, 48.75, 90.0, 81.0, 0.0]);
    press(&mut app, " ");
    app.set_clock(START + 2.0);
    assert_eq!(app.now() - START, 8.0);
}

#[test]
fn a_replay_at_its_end_has_the_state_of_the_live_view() {
    assert_eq!(after(replaying(&story()), "f0Lf").session(), at(90.0, "").session());
}

#[test]
fn clicks_choose_rows_actions_and_screens() {
    let mut app = at(90.0, "");
    ["spmv", "m migrate", "enter migrate", "4 Timeline"].into_iter().for_each(|words| click(&mut app, words));
    assert_eq!((orders(&app), app.screen), (vec!["spmv: migrate to gpu:0".into()], Screen::Timeline));
}
