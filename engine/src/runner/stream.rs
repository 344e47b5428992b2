//! Numbers commands. They depend on each other only through their buffers, which the executor sees.

use std::time::Instant;

use clferry_protocol::{Command, CommandId, DeviceSlot, Launch, Op, View};

use super::executor::Executor;
use crate::device::DeviceError;
use crate::launch::Suspended;

pub struct Stream {
    pub executor: Executor,
    issued: u64,
}

impl Stream {
    pub fn new(executor: Executor) -> Self {
        Self { executor, issued: 0 }
    }

    /// Executes `op` while the executor is idle. An allocation needs no idle device.
    pub fn execute(&mut self, device: DeviceSlot, op: Op) -> Result<(), DeviceError> {
        let command = self.command(device, op);
        self.issue(command)
    }

    /// While the executor is idle.
    pub fn read(&mut self, from: View) -> Result<Vec<u8>, DeviceError> {
        let mut bytes = vec![0; from.size as usize];
        self.execute(DeviceSlot::HOME, Op::Read { from, into: &mut bytes }).map(|()| bytes)
    }

    /// Executes `op` if that needs no waiting, and gives its id.
    pub fn offer(&mut self, device: DeviceSlot, op: Op) -> Result<Option<CommandId>, DeviceError> {
        let command = self.command(device, op);
        let id = command.id;
        self.executor.admits(&command, Instant::now()).then(|| self.issue(command).map(|()| id)).transpose()
    }

    pub fn admits(&mut self, device: DeviceSlot, op: Op) -> bool {
        let command = self.command(device, op);
        self.executor.admits(&command, Instant::now())
    }

    /// See [`Executor::resume`].
    pub fn resume(
        &mut self,
        slot: DeviceSlot,
        launch: &Launch,
        from: &Suspended,
    ) -> Result<CommandId, DeviceError> {
        let id = self.number();
        self.executor.resume(id, slot, launch, from).map(|()| id)
    }

    /// The id for a command that does not go through [`Executor::execute`].
    pub fn number(&mut self) -> CommandId {
        self.issued += 1;
        CommandId(self.issued - 1)
    }

    fn command<'host>(&self, device: DeviceSlot, op: Op<'host>) -> Command<'host> {
        Command { id: CommandId(self.issued), after: Vec::new(), device, op }
    }

    fn issue(&mut self, command: Command) -> Result<(), DeviceError> {
        self.executor.execute(command)?;
        self.issued += 1;
        Ok(())
    }
}
