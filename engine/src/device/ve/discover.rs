//! Finds vector engines through `/dev` and sysfs, since NEC's library cannot list them.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use nix::sys::stat::{major, minor};

use super::veo;
use crate::device::c_compiler::CCompiler;
use crate::device::{DeviceInfo, DeviceKind, Toolchain, derived_uuid};

const EMULATED_ID: &str = "ve:emu";
/// That of a VE10 or VE20.
const EMULATED_MEMORY: u64 = 48 << 30;
/// Of 2 MiB, for each OpenMP thread.
const HUGE_PAGES_A_CORE: u64 = 4;

pub struct Node {
    pub slot: u32,
    /// What NEC's library calls it. Under a batch scheduler, that is its place among those of the job.
    pub number: i32,
    attributes: PathBuf,
}

/// `CLFERRY_VE_ROOT` stands for `/`, as where a container has the host's files elsewhere.
pub fn rooted(path: &str) -> PathBuf {
    env::var_os("CLFERRY_VE_ROOT").map_or("/".into(), PathBuf::from).join(path)
}

pub fn nodes() -> Vec<Node> {
    let allowed: Option<Vec<u32>> = env::var("_VENODELIST")
        .ok()
        .map(|list| list.split_whitespace().filter_map(|slot| slot.parse().ok()).collect());
    let node = |entry: fs::DirEntry| {
        let slot: u32 = entry.file_name().to_str()?.strip_prefix("veslot")?.parse().ok()?;
        let number =
            allowed.as_ref().map_or(Some(slot as usize), |all| all.iter().position(|&it| it == slot))?;
        // sysfs numbers the cards in another order than the slots.
        let device = fs::metadata(entry.path()).ok()?.rdev();
        let attributes = rooted(&format!("sys/dev/char/{}:{}", major(device), minor(device)));
        Some(Node { slot, number: number.try_into().ok()?, attributes })
    };
    let mut nodes = Vec::from_iter(rooted("dev").read_dir().into_iter().flatten().flatten().filter_map(node));
    nodes.sort_by_key(|node| node.slot);
    nodes
}

/// The real ones, and then the emulated one.
pub fn devices(cpu: &DeviceInfo) -> Vec<DeviceInfo> {
    nodes().iter().map(|node| node.info(cpu)).chain([emulated(cpu)]).collect()
}

/// What a real engine lacks on this machine, each with its remedy.
pub fn missing_for_a_vector_engine() -> Vec<String> {
    let nodes = nodes();
    let card = "no /dev/veslot* is there for this process; a card needs NEC's driver and a running VEOS";
    let cores = nodes.iter().map(Node::cores).max().unwrap_or(0);
    let pages = number(&rooted("sys/kernel/mm/hugepages/hugepages-2048kB/free_hugepages"), 10).unwrap_or(0);
    let needed = HUGE_PAGES_A_CORE * u64::from(cores);
    let pages = (pages < needed).then(|| {
        format!("{needed} huge pages of 2 MiB must be free, and {pages} are; raise vm.nr_hugepages")
    });
    nodes.is_empty().then(|| card.into()).into_iter().chain(missing_software()).chain(pages).collect()
}

fn missing_software() -> impl Iterator<Item = String> {
    let clang = Toolchain::find().err().map(str::to_owned);
    [veo::problem(), CCompiler::find_ncc().err(), clang].into_iter().flatten()
}

impl Node {
    pub fn id(&self) -> String {
        format!("ve:{}", self.slot)
    }

    /// `ve1` covers the VE10 and VE20.
    pub fn architecture(&self) -> &'static str {
        if text(&self.attributes.join("ve_arch_class")).as_deref() == Some("ve3") { "ve3" } else { "ve1" }
    }

    fn cores(&self) -> u32 {
        number(&self.attributes.join("cores_enable"), 16).unwrap_or(0).count_ones()
    }

    fn info(&self, cpu: &DeviceInfo) -> DeviceInfo {
        let attribute = |name| number(&self.attributes.join(name), 10).unwrap_or(0);
        let memory_bytes = attribute("memory_size") << 30;
        let unread = (memory_bytes == 0 || self.cores() == 0)
            .then(|| format!("its size cannot be read from {}", self.attributes.display()));
        DeviceInfo {
            id: self.id(),
            uuid: derived_uuid("NEC", &self.id()),
            name: format!("NEC SX-Aurora vector engine ({})", self.architecture()),
            platform: "AVEO".into(),
            compute_units: self.cores(),
            clock_mhz: attribute("clock_chip") as u32,
            unusable: missing_software().next().or(unread),
            ..with_memory(cpu, memory_bytes)
        }
    }
}

fn emulated(cpu: &DeviceInfo) -> DeviceInfo {
    DeviceInfo {
        id: EMULATED_ID.into(),
        uuid: derived_uuid("clferry", EMULATED_ID),
        // The word comes first, so that no narrow column cuts it off.
        name: "emulated vector engine, on the CPU".into(),
        emulated: true,
        ..with_memory(cpu, cpu.memory_bytes.min(EMULATED_MEMORY))
    }
}

/// The other limits are those of `cpu`, since groups run in much the same way.
fn with_memory(cpu: &DeviceInfo, memory_bytes: u64) -> DeviceInfo {
    DeviceInfo {
        kind: DeviceKind::Ve,
        memory_bytes,
        max_buffer_bytes: memory_bytes,
        max_constant_bytes: memory_bytes,
        host_memory: false,
        ..cpu.clone()
    }
}

fn text(file: &Path) -> Option<String> {
    fs::read_to_string(file).ok().map(|text| text.trim().to_owned())
}

fn number(file: &Path, radix: u32) -> Option<u64> {
    u64::from_str_radix(text(file)?.trim_start_matches("0x"), radix).ok()
}
