use clferry_protocol::AllocationId;

use super::*;
use crate::checkpoint::{Store, Summary};
use crate::device::{self, DeviceInfo};

const MIB: u64 = 1 << 20;
/// Three segments: two of 16 MiB, and one of 8 MiB.
const WHOLE: View = View { allocation: AllocationId(0), offset: 0, size: 40 * MIB };

/// Takes a snapshot on PoCL, described as a device with so much memory of its own, overwrites the buffer, and
/// drains under `order`. Gives the MiB in shadows and in spools.
fn snapshot(device_mib: u64, limit_mib: u64, order: Order) -> Result<[u64; 2], JobError> {
    let pocl = device::discover().devices.iter().find(|info| info.platform.contains("Portable")).unwrap();
    let device =
        device::open(&DeviceInfo { host_memory: false, memory_bytes: device_mib * MIB, ..pocl.clone() })?;
    let paint = |first: u8| {
        transfer::write_with(&*device, WHOLE, |offset, piece| {
            piece.fill(first + (offset / PIECE) as u8);
            Ok::<_, DeviceError>(())
        })
    };
    device.allocate(WHOLE.allocation, WHOLE.size)?;
    paint(1)?;

    let (folder, telemetry, errand) = (tempfile::tempdir().unwrap(), Telemetry::default(), Errand::default());
    let mut writer = Store::at(folder.path().to_owned()).begin()?;
    let buffers = [Contents { whole: WHOLE, device: device.clone(), version: 0, is_being_written: false }];
    let mut room = Room::find(&buffers, WHOLE.size, limit_mib * MIB, &errand);
    let buffers = buffers.map(|buffer| (writer.add_blob("buffer", WHOLE.size), buffer));
    let mut snapshot = Snapshot::take(&buffers, &mut room, &writer, &telemetry)?;
    let mut held = [0; 2];
    for Segment { view, place, .. } in &snapshot.segments {
        held[usize::from(matches!(place, Place::Spool(_)))] += view.size / MIB;
    }

    paint(100)?;
    errand.order(order);
    snapshot.drain(&writer, &telemetry, &errand)?;
    let mut stored = vec![0; WHOLE.size as usize];
    writer.commit(Summary::default(), &().into(), &|| Ok(()))?.blob("buffer")?.read(0, &mut stored)?;
    assert!((1..).zip(stored.chunks(PIECE as usize)).all(|(byte, piece)| piece == vec![byte; piece.len()]));
    Ok(held)
}

#[test]
fn what_the_device_has_no_room_for_goes_to_the_host_and_then_to_the_store() {
    let held = |device_mib, limit_mib| snapshot(device_mib, limit_mib, Order::Hurry).unwrap();
    assert_eq!(
        [held(100, 100), held(64, 100), held(64, 32), held(100, 0)],
        [[40, 0], [16, 24], [16, 16], [0, 0]]
    );
}

#[test]
fn a_fault_takes_only_a_snapshot_that_lies_on_the_device() {
    assert!(matches!(snapshot(64, 100, Order::DistrustDevices), Err(JobError::SnapshotLost)));
    assert_eq!(snapshot(44, 100, Order::DistrustDevices).unwrap(), [0, 40]);
    assert!(matches!(snapshot(44, 100, Order::GiveUp), Err(JobError::SnapshotLost)));
}
