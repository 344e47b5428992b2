//! Choosing a workload or a program, and the form that launches it.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use clferry_engine::device::DeviceInfo;
use clferry_engine::workload::{self, Bundled, Params};
use clferry_sessions::state::DeviceState;
use crossterm::event::{KeyCode, KeyEvent};
use tui_input::Input;

use super::dialog::{arrow, edit};
use super::lists::matches;
use crate::workbench::task::{FolderEntry, Job, Launch, Message, Order, Task};

static BUNDLED: LazyLock<Vec<Bundled>> = LazyLock::new(workload::bundled);

#[derive(Debug, Clone, PartialEq)]
pub enum Choice {
    Bundled(&'static Bundled),
    Program,
    Parent,
    Entry(FolderEntry),
}

impl Choice {
    pub fn name(&self) -> String {
        match self {
            Self::Bundled(bundled) => bundled.name.clone(),
            Self::Program => "a program".into(),
            Self::Parent => "../".into(),
            Self::Entry(FolderEntry { is_file, path }) => {
                format!(
                    "{}{}",
                    path.file_name().unwrap_or_default().display(),
                    if *is_file { "" } else { "/" }
                )
            }
        }
    }
}

#[derive(Default)]
pub struct Launcher {
    /// Empty before the first visit.
    pub folder: PathBuf,
    pub cursor: usize,
    /// Why the folder cannot be read.
    pub problem: Option<String>,
    pub form: Option<Form>,
    entries: Vec<FolderEntry>,
    /// The device of the next form.
    device: Option<DeviceInfo>,
}

pub struct Form {
    pub choice: Choice,
    /// `None` leaves it to `clferry run`.
    pub device: Option<DeviceInfo>,
    pub paused: bool,
    pub recover: bool,
    pub fields: Vec<Field>,
    pub cursor: usize,
    pub status: Status,
    /// Saving one of these files builds the workload again.
    pub sources: Vec<PathBuf>,
}

pub struct Field {
    pub kind: FieldKind,
    pub label: String,
    pub input: Input,
    /// What holds while nothing is typed.
    pub default: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FieldKind {
    Command,
    Device,
    Param,
    Name,
    Every,
    Out,
    Paused,
    Recover,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Status {
    /// A program builds its kernels itself.
    Unchecked,
    Building,
    Builds,
    Broken(String),
    Launching,
    Refused(String),
}

impl Launcher {
    /// The bundled workloads come first.
    pub fn choices(&self, filter: &str) -> Vec<Choice> {
        let parent = self.folder.parent().map(|_| Choice::Parent);
        let all = BUNDLED
            .iter()
            .map(Choice::Bundled)
            .chain([Choice::Program])
            .chain(parent)
            .chain(self.entries.iter().cloned().map(Choice::Entry));
        all.filter(|choice| matches(filter, &[&choice.name()])).collect()
    }

    /// The workload file in the form.
    fn file(&self) -> Option<&Path> {
        match &self.form.as_ref()?.choice {
            Choice::Entry(entry) => Some(&entry.path),
            _ => None,
        }
    }

    pub fn visit(&mut self, device: Option<DeviceInfo>, tasks: &mut Vec<Task>) {
        self.device = device.or(self.device.take());
        if self.folder.as_os_str().is_empty() {
            self.cursor = BUNDLED.iter().position(|bundled| bundled.name == "demo").unwrap_or(0);
        }
        tasks.push(Task::Browse(self.folder.clone()));
    }

    pub fn close(&mut self) {
        self.device = self.form.take().and_then(|form| form.device).or(self.device.take());
    }

    pub fn go_up(&mut self, tasks: &mut Vec<Task>) {
        tasks.extend(self.folder.parent().map(|parent| Task::Browse(parent.to_owned())));
    }

    pub fn choose(&mut self, choice: Choice, devices: &[DeviceState], tasks: &mut Vec<Task>) {
        self.cursor = self.choices("").iter().position(|known| *known == choice).unwrap_or(0);
        match &choice {
            Choice::Parent => return self.go_up(tasks),
            Choice::Entry(FolderEntry { is_file: false, path }) => {
                return tasks.push(Task::Browse(path.clone()));
            }
            Choice::Entry(file) => tasks.push(Task::Load(file.path.clone())),
            Choice::Bundled(_) | Choice::Program => {}
        }
        let open = usable(devices);
        let last =
            open.iter().find(|device| self.device.as_ref().is_some_and(|last| last.uuid == device.uuid));
        let best = || open.iter().min_by_key(|device| (device.unusable.is_some(), device.kind));
        let mut form = Form::new(choice, last.or_else(best).map(|&device| device.clone()));
        form.check(tasks);
        self.form = Some(form);
    }

    pub fn form_key(&mut self, key: KeyEvent, devices: &[DeviceState], tasks: &mut Vec<Task>) {
        let Some(form) = &mut self.form else { return };
        let before = form.job();
        match (key.code, arrow(key)) {
            (KeyCode::Esc, _) => return self.close(),
            _ if form.status == Status::Launching => {}
            (KeyCode::Enter, _) => match form.launch(&self.folder) {
                Ok(launch) => {
                    form.status = Status::Launching;
                    tasks.push(Task::Order(Order::Launch(form.job(), launch)));
                }
                Err(problem) => form.status = Status::Refused(problem.into()),
            },
            (_, Some(motion)) => form.cursor = motion.apply(form.cursor, form.fields.len()),
            _ => form.change(key, &usable(devices)),
        }
        if form.job() != before {
            form.check(tasks);
        }
    }

    pub fn receive(&mut self, message: Message, tasks: &mut Vec<Task>) {
        let file = self.file().map(ToOwned::to_owned);
        match (message, &mut self.form) {
            (Message::Browsed(folder, Ok(entries)), _) => {
                if folder != self.folder && !self.folder.as_os_str().is_empty() {
                    self.cursor = BUNDLED.len() + 1;
                }
                (self.folder, self.entries, self.problem) = (folder, entries, None);
            }
            (Message::Browsed(_, Err(problem)), _) => self.problem = Some(problem),
            (Message::Loaded(path, params, files), Some(form)) if Some(&path) == file.as_ref() => {
                form.sources = files.into_iter().chain([path]).collect();
                let before = form.job();
                form.set_params(&params);
                if form.job() != before {
                    form.check(tasks);
                }
            }
            // The check before a save may have answered already, so a later answer replaces a verdict.
            (Message::Checked(job, result), Some(form))
                if job == form.job()
                    && matches!(form.status, Status::Building | Status::Builds | Status::Broken(_)) =>
            {
                form.status = result.map_or_else(Status::Broken, |()| Status::Builds);
            }
            (Message::Launched(Err(problem)), Some(form)) => form.status = Status::Refused(problem),
            (Message::SourceSaved, Some(form)) if form.status != Status::Launching => {
                tasks.extend(file.map(Task::Load));
                form.check(tasks);
            }
            _ => {}
        }
    }
}

fn usable(devices: &[DeviceState]) -> Vec<&DeviceInfo> {
    devices.iter().filter(|device| device.listed && !device.evacuated).map(|device| &device.info).collect()
}

impl Field {
    fn new(kind: FieldKind, label: &str, default: impl Into<String>) -> Self {
        Self { kind, label: label.to_owned(), input: Input::default(), default: default.into() }
    }
}

impl Form {
    fn new(choice: Choice, device: Option<DeviceInfo>) -> Self {
        let fields = vec![
            Field::new(FieldKind::Device, "device", "the default"),
            Field::new(FieldKind::Name, "run name", "after the workload"),
            Field::new(FieldKind::Every, "checkpoint", "when asked; or type a period, such as 30s"),
            Field::new(FieldKind::Out, "save in", "the current folder"),
            Field::new(FieldKind::Paused, "start", ""),
            Field::new(FieldKind::Recover, "on a crash", ""),
        ];
        let status = Status::Building;
        let mut form = Self {
            choice,
            device,
            paused: false,
            recover: false,
            fields,
            cursor: 0,
            status,
            sources: Vec::new(),
        };
        match &form.choice {
            &Choice::Bundled(bundled) => form.set_params(&bundled.params),
            Choice::Program => {
                form.fields.retain(|field| field.kind != FieldKind::Out);
                form.fields[1].default = "after the program".into();
                form.fields.insert(
                    0,
                    Field::new(FieldKind::Command, "command", "such as: python3 train.py --steps 100"),
                );
            }
            _ => form.sources.push(form.job().workload),
        }
        form
    }

    /// Keeps what was typed for the params that are still there.
    fn set_params(&mut self, params: &Params) {
        let old: Vec<_> = self.fields.extract_if(.., |field| field.kind == FieldKind::Param).collect();
        let field = |(name, default): (&str, &workload::Param)| {
            let typed = old.iter().find(|field| field.label == name).map(|field| field.input.clone());
            Field {
                input: typed.unwrap_or_default(),
                ..Field::new(FieldKind::Param, name, default.to_string())
            }
        };
        self.fields.splice(1..1, params.iter().map(field));
        self.cursor = self.cursor.min(self.fields.len() - 1);
    }

    fn change(&mut self, key: KeyEvent, devices: &[&DeviceInfo]) {
        let Some(field) = self.fields.get_mut(self.cursor) else { return };
        let turn = match key.code {
            KeyCode::Left | KeyCode::Char('h') => Some(devices.len().saturating_sub(1)),
            KeyCode::Right | KeyCode::Char('l' | ' ') => Some(1),
            _ => None,
        };
        match (field.kind, turn) {
            (FieldKind::Device, Some(turn)) if !devices.is_empty() => {
                let now = devices.iter().position(|device| self.device.as_ref() == Some(device));
                self.device = Some(devices[now.map_or(0, |index| (index + turn) % devices.len())].clone());
            }
            (FieldKind::Paused, Some(_)) => self.paused = !self.paused,
            (FieldKind::Recover, Some(_)) => self.recover = !self.recover,
            (FieldKind::Device | FieldKind::Paused | FieldKind::Recover, _) => {}
            _ => _ = edit(&mut field.input, key),
        }
    }

    fn check(&mut self, tasks: &mut Vec<Task>) {
        if self.choice == Choice::Program {
            return self.status = Status::Unchecked;
        }
        self.status = Status::Building;
        tasks.push(Task::Check(self.job()));
    }

    fn job(&self) -> Job {
        let typed = self
            .fields
            .iter()
            .filter(|field| field.kind == FieldKind::Param && !field.input.value().is_empty());
        Job {
            workload: if let Choice::Entry(entry) = &self.choice {
                entry.path.clone()
            } else {
                self.choice.name().into()
            },
            device: self.device.clone(),
            set: typed.map(|field| format!("{}={}", field.label, field.input.value())).collect(),
        }
    }

    fn launch(&self, folder: &Path) -> Result<Launch, &'static str> {
        let typed = |kind| -> String {
            self.fields
                .iter()
                .filter(|field| field.kind == kind)
                .map(|field| field.input.value().trim())
                .collect()
        };
        let command =
            shlex::split(&typed(FieldKind::Command)).ok_or("a quote in the command is not closed")?;
        if self.choice == Choice::Program && command.is_empty() {
            return Err("type the command that starts the program");
        }
        Ok(Launch {
            program: (self.choice == Choice::Program).then(|| (folder.to_owned(), command)),
            name: typed(FieldKind::Name),
            out: typed(FieldKind::Out),
            every: typed(FieldKind::Every),
            paused: self.paused,
            recover: self.recover,
        })
    }
}
