//! Vector engines: the emulated one, a real one behind stand-ins for NEC's software, their code, and tasks.

mod code;
mod emulated;
mod stand_in;
mod tasks;
