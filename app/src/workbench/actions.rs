//! The one list of what the operator can do. Keys, the key bar, help and the palette all come from it.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Screen {
    Runs,
    Devices,
    Checkpoints,
    Timeline,
    Launch,
    Probes,
}

impl Screen {
    pub const ALL: [Self; 6] =
        [Self::Runs, Self::Devices, Self::Checkpoints, Self::Timeline, Self::Launch, Self::Probes];

    pub fn title(self) -> &'static str {
        match self {
            Self::Runs => "Runs",
            Self::Devices => "Devices",
            Self::Checkpoints => "Checkpoints",
            Self::Timeline => "Timeline",
            Self::Launch => "Launch",
            Self::Probes => "Probes",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Operate(Operation),
    Play(Playback),
    Move(Motion),
    Show(Screen),
    NextScreen,
    PreviousScreen,
    /// Acts on the selection in the screen's own way.
    Open,
    Parent,
    ZoomIn,
    ZoomOut,
    /// Samples an idle device's latency, or stops that.
    Sample,
    /// Probes the selected device, or all.
    Measure {
        all: bool,
    },
    Compare,
    Rescan,
    Verify,
    Rewind,
    Filter,
    Back,
    Theme,
    Palette,
    Help,
    Redraw,
    Suspend,
    Quit,
}

/// Changes a run, a checkpoint or a device.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Checkpoint,
    Migrate,
    Pause,
    Restart,
    Stop,
    Kill,
    Remove,
    Evacuate,
    Readmit,
    Export,
    Delete,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Playback {
    Toggle,
    Faster,
    Slower,
    Step(Way),
    Scrub(Way),
    Leap(Way),
    Incident(Way),
    Start,
    Follow,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Way {
    Back,
    Forward,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Motion {
    By(isize),
    First,
    Last,
}

impl Motion {
    pub fn apply(self, index: usize, count: usize) -> usize {
        let last = count.saturating_sub(1);
        match self {
            Self::By(rows) => index.saturating_add_signed(rows).min(last),
            Self::First => 0,
            Self::Last => last,
        }
    }
}

/// What an action takes for granted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Need {
    Nothing,
    /// The present, as opposed to a replay.
    Live,
    /// The present, and leave to change it.
    Control,
    Replay,
}

impl Action {
    pub fn need(self) -> Need {
        match self {
            Self::Operate(_) | Self::Show(Screen::Launch) | Self::Measure { .. } => Need::Control,
            Self::Sample | Self::Rescan | Self::Verify | Self::Rewind => Need::Live,
            Self::Play(_) => Need::Replay,
            _ => Need::Nothing,
        }
    }
}

pub struct Spec {
    pub action: Action,
    /// In the palette and in the config file.
    pub name: &'static str,
    /// The default keys, with spaces between them.
    pub keys: &'static str,
    pub screens: &'static [Screen],
    /// What the key bar calls it. Empty if it has no place there.
    pub label: &'static str,
    pub help: &'static str,
}

/// In the order of the key bar, which drops from the end what does not fit.
#[rustfmt::skip]
pub const ACTIONS: &[Spec] = {
    use Action::*;
    use Operation::*;
    use Playback::*;
    use Screen::*;
    const ANY: &[Screen] = &Screen::ALL;
    const fn spec(
        action: Action, name: &'static str, keys: &'static str, screens: &'static [Screen],
        label: &'static str, help: &'static str,
    ) -> Spec {
        Spec { action, name, keys, screens, label, help }
    }
    &[
        spec(Operate(Checkpoint), "checkpoint", "c", &[Runs], "checkpoint", "Checkpoint the run"),
        spec(Operate(Migrate), "migrate", "m", &[Runs], "migrate", "Move the run to a device"),
        spec(Operate(Pause), "pause", "p", &[Runs], "pause", "Pause or resume the run"),
        spec(Operate(Restart), "restart", "r", &[Runs, Checkpoints], "restart", "Restart on a device"),
        spec(Operate(Stop), "stop", "s", &[Runs], "stop", "Checkpoint and stop the run"),
        spec(Operate(Kill), "kill", "X", &[Runs], "kill", "Kill the run's process"),
        spec(Operate(Remove), "remove", "D", &[Runs], "remove", "Delete an ended run"),
        spec(Operate(Evacuate), "evacuate", "e", &[Devices], "evacuate", "Move all runs off the device"),
        spec(Operate(Readmit), "readmit", "u", &[Devices], "readmit", "Undo the evacuation"),
        spec(Sample, "probe", "a", &[Devices], "sample latency", "Sample an idle GPU, or stop"),
        spec(Rescan, "rescan", "R", &[Devices], "rescan", "List the devices again"),
        spec(Open, "preview", "enter", &[Checkpoints], "preview", "Preview the next buffer"),
        spec(Verify, "verify", "v", &[Checkpoints], "verify", "Check every stored byte"),
        spec(Operate(Export), "export", "w", &[Checkpoints], "export", "Write a self-contained file"),
        spec(Operate(Delete), "delete", "D", &[Checkpoints], "delete", "Delete the checkpoint"),
        spec(Measure { all: false }, "measure", "p", &[Probes], "probe", "Probe the device"),
        spec(Measure { all: true }, "measure-all", "P", &[Probes], "probe all", "Probe every device"),
        spec(Open, "more-curves", "enter", &[Probes], "more", "Show the next curves"),
        spec(Compare, "compare", "c", &[Probes], "compare", "Show the probe before too"),
        spec(Play(Toggle), "play", "space", ANY, "play", "Play or pause"),
        spec(Play(Scrub(Way::Back)), "scrub-back", "left h", ANY, "scrub", "Go back a little"),
        spec(Play(Scrub(Way::Forward)), "scrub-forward", "right l", ANY, "scrub", "Go forward a little"),
        spec(Play(Incident(Way::Back)), "previous-incident", "[", ANY, "incident", "Previous incident"),
        spec(Play(Incident(Way::Forward)), "next-incident", "]", ANY, "incident", "Next incident"),
        spec(Play(Slower), "slower", "<", ANY, "speed", "Halve the speed"),
        spec(Play(Faster), "faster", ">", ANY, "speed", "Double the speed"),
        spec(Play(Step(Way::Back)), "step-back", ",", ANY, "step", "One event back"),
        spec(Play(Step(Way::Forward)), "step-forward", ".", ANY, "step", "One event forward"),
        spec(Play(Leap(Way::Back)), "leap-back", "H", ANY, "", "Go back a tenth"),
        spec(Play(Leap(Way::Forward)), "leap-forward", "L", ANY, "", "Go forward a tenth"),
        spec(Play(Start), "start", "0", ANY, "", "Go to the start"),
        spec(Play(Follow), "follow", "f", ANY, "follow", "Stay at the end"),
        spec(Open, "choose", "enter", &[Launch], "choose", "Open the workload or folder"),
        spec(Parent, "parent", "backspace", &[Launch], "parent folder", "Go up one folder"),
        spec(Show(Launch), "launch", "n 5", ANY, "new run", "Launch a workload or program"),
        spec(Open, "more", "enter", &[Runs], "more", "Show the next panels"),
        spec(Open, "read", "enter", &[Timeline], "read", "Show the whole event"),
        spec(Rewind, "rewind", "b", ANY, "rewind", "Replay this session"),
        spec(ZoomIn, "zoom-in", "+ =", &[Runs, Devices, Timeline], "zoom", "Show a shorter time"),
        spec(ZoomOut, "zoom-out", "-", &[Runs, Devices, Timeline], "zoom", "Show a longer time"),
        spec(Filter, "filter", "/", ANY, "filter", "Filter the list"),
        spec(Back, "back", "esc", ANY, "", "Clear the filter, go back"),
        spec(Move(Motion::By(-1)), "up", "up k", ANY, "", "Select the row above"),
        spec(Move(Motion::By(1)), "down", "down j", ANY, "", "Select the row below"),
        spec(Move(Motion::By(-10)), "page-up", "pageup", ANY, "", "Ten rows up"),
        spec(Move(Motion::By(10)), "page-down", "pagedown", ANY, "", "Ten rows down"),
        spec(Move(Motion::First), "first", "g home", ANY, "", "Select the first row"),
        spec(Move(Motion::Last), "last", "G end", ANY, "", "Select the last row"),
        spec(Show(Runs), "runs", "1", ANY, "", "Show the runs"),
        spec(Show(Devices), "devices", "2", ANY, "", "Show the devices"),
        spec(Show(Checkpoints), "checkpoints", "3", ANY, "", "Show the checkpoints"),
        spec(Show(Timeline), "timeline", "4", ANY, "", "Show the timeline"),
        spec(Show(Probes), "probes", "6", ANY, "", "Show the probes"),
        spec(NextScreen, "next-screen", "tab", ANY, "", "Next screen"),
        spec(PreviousScreen, "previous-screen", "backtab", ANY, "", "Previous screen"),
        spec(Theme, "theme", "T", ANY, "", "Try the next theme"),
        spec(Redraw, "redraw", "ctrl-l", ANY, "", "Draw the screen again"),
        spec(Suspend, "suspend", "ctrl-z", ANY, "", "Suspend to the shell"),
        spec(Palette, "palette", ":", ANY, "commands", "Find an action by name"),
        spec(Help, "help", "?", ANY, "help", "List the keys"),
        spec(Quit, "quit", "q ctrl-c", ANY, "quit", "Quit; runs go on"),
    ]
};
