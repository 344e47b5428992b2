//! Which device each rank takes. Ranks of one node share only `cpu`, while there is any other choice.

use clferry_cluster::Topology;

use crate::device::{self, DeviceError, DeviceInfo, DeviceKind};
use crate::runs::Gate;

/// What `wanted` may mean on this node, the best first.
pub fn candidates(gate: &Gate, wanted: Option<&str>) -> Result<Vec<DeviceInfo>, DeviceError> {
    let present = &device::discover().devices;
    let first = gate.select(present, wanted)?;
    if wanted.is_some_and(|wanted| !wanted.trim().eq_ignore_ascii_case(first.kind.prefix())) {
        return Ok(vec![first]);
    }
    let is_alike = |it: &DeviceInfo| (it.kind, it.emulated) == (first.kind, first.emulated);
    let others =
        present.iter().filter(|&it| *it != first && it.unusable.is_none() && gate.closure(it).is_none());
    let others = others.filter(|it| is_alike(it) || wanted.is_none() && it.kind == DeviceKind::Cpu);
    Ok([&first].into_iter().chain(others).cloned().collect())
}

/// Programs' runs do not know of each other, so each goes by its number on the node.
pub fn device_for_program(
    gate: &Gate,
    wanted: Option<&str>,
    local_rank: usize,
) -> Result<String, DeviceError> {
    let candidates = candidates(gate, wanted)?;
    let surplus = candidates.last().filter(|last| last.kind == DeviceKind::Cpu);
    let own = candidates.get(local_rank).or(surplus).unwrap_or(&candidates[local_rank % candidates.len()]);
    Ok(own.uuid.clone())
}

/// One of each rank's candidates.
pub fn seat(topology: &Topology, offers: Vec<Vec<DeviceInfo>>) -> Vec<DeviceInfo> {
    let mut seats = vec![DeviceInfo::default(); offers.len()];
    let mut offers = Vec::from_iter(offers.into_iter().enumerate());
    // Those without a choice come first.
    offers.sort_by_key(|(_, candidates)| candidates.len());
    for (rank, candidates) in offers {
        let crowding = |it: &DeviceInfo| match it.kind {
            DeviceKind::Cpu => 1,
            _ => 2 * users(topology, &seats, rank, it).count(),
        };
        seats[rank] = candidates.into_iter().min_by_key(crowding).unwrap_or_default();
    }
    seats
}

/// The ranks that have this device of `rank`'s node.
pub fn users(
    topology: &Topology,
    seats: &[DeviceInfo],
    rank: usize,
    device: &DeviceInfo,
) -> impl Iterator<Item = usize> {
    let places = topology.places();
    (0..seats.len())
        .filter(move |&other| places[other].node == places[rank].node && seats[other].uuid == device.uuid)
}

#[cfg(test)]
mod tests {
    use clferry_cluster::Place;

    use super::*;

    fn seats(ranks: &[(&str, &str)]) -> String {
        let device = |uuid: &str| {
            let kind = if uuid == "cpu" { DeviceKind::Cpu } else { DeviceKind::Gpu };
            DeviceInfo { uuid: uuid.into(), kind, ..DeviceInfo::default() }
        };
        let topology = Topology::new(ranks.iter().map(|&(node, _)| Place::new("", node)).collect());
        let offers = ranks.iter().map(|(_, offer)| offer.split(' ').map(device).collect()).collect();
        Vec::from_iter(seat(&topology, offers).into_iter().map(|it| it.uuid)).join(" ")
    }

    #[test]
    fn ranks_of_a_node_keep_out_of_each_others_way() {
        assert_eq!(seats(&[("n0", "a b cpu"); 4]), "a b cpu cpu");
        assert_eq!(seats(&[("n0", "a b"); 4]), "a b a b");
        assert_eq!(seats(&[("n0", "a cpu"), ("n1", "a cpu")]), "a a");
        assert_eq!(seats(&[("n0", "a cpu"), ("n0", "b cpu")]), "a b");
        assert_eq!(seats(&[("n0", "a b cpu"), ("n0", "a")]), "b a");
    }
}
