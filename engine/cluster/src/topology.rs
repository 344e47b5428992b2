//! Where the ranks are: sites hold nodes, and nodes hold ranks.

use std::env;

use serde::{Deserialize, Serialize};

const SITE_VARIABLE: &str = "CLFERRY_SITE";

/// Where one rank runs.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Place {
    /// Empty if it has no name.
    pub site: String,
    pub node: String,
}

/// What lies between two ranks, the least first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Distance {
    WithinNode,
    BetweenNodes,
    BetweenSites,
}

/// The places of all ranks.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Topology {
    places: Vec<Place>,
    order: Vec<usize>,
    parents: Vec<Option<usize>>,
}

impl Place {
    pub fn new(site: impl Into<String>, node: impl Into<String>) -> Self {
        Self { site: site.into(), node: node.into() }
    }

    /// The node is the host's name. The site is `CLFERRY_SITE`: a name, or a list such as `east=n0,west=n1`, in
    /// which the longest beginning of the host's name counts.
    pub fn here() -> Self {
        let node = nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned();
        Self::new(site_of(&node, &env::var_os(SITE_VARIABLE).unwrap_or_default().to_string_lossy()), node)
    }
}

fn site_of<'a>(node: &str, sites: &'a str) -> &'a str {
    if !sites.contains('=') {
        return sites.trim();
    }
    let rules = sites.split(',').filter_map(|rule| rule.split_once('='));
    let rules = rules.map(|(site, start)| (site.trim(), start.trim().trim_end_matches('*')));
    let matching = rules.filter(|(_, start)| node.starts_with(start));
    matching.max_by_key(|(_, start)| start.len()).map_or("", |(site, _)| site)
}

impl Topology {
    /// `places` has one for each rank.
    pub fn new(places: Vec<Place>) -> Self {
        let mut order = Vec::from_iter(0..places.len());
        order.sort_by_cached_key(|&rank| {
            let own = &places[rank];
            (places.iter().position(|it| it.site == own.site), places.iter().position(|it| it == own))
        });
        let mut topology = Self { parents: vec![None; places.len()], places, order };
        let mut heads = topology.order.clone();
        for level in [Distance::WithinNode, Distance::BetweenNodes, Distance::BetweenSites] {
            let groups =
                Vec::from_iter(heads.chunk_by(|&one, &other| topology.distance(one, other) <= level));
            for group in &groups {
                // A binomial tree: a member's parent has its index without the lowest bit.
                (1..group.len()).for_each(|at| topology.parents[group[at]] = Some(group[at & (at - 1)]));
            }
            heads = groups.iter().map(|group| group[0]).collect();
        }
        topology
    }

    /// By rank.
    pub fn places(&self) -> &[Place] {
        &self.places
    }

    /// All ranks, with those of a node together and the nodes of a site together. Rank 0 is the first. Blocks that
    /// are given out in this order have most of their neighbours near.
    pub fn order(&self) -> &[usize] {
        &self.order
    }

    /// A rank that is not there is far from all.
    pub fn distance(&self, one: usize, other: usize) -> Distance {
        match self.places.get(one).zip(self.places.get(other)) {
            Some((one, other)) if one == other => Distance::WithinNode,
            Some((one, other)) if one.site == other.site => Distance::BetweenNodes,
            _ => Distance::BetweenSites,
        }
    }

    /// In the tree that collectives follow. Its root is rank 0, and one edge leads up from each other node and site.
    pub fn parent(&self, rank: usize) -> Option<usize> {
        *self.parents.get(rank)?
    }

    /// In that tree, the nearest first.
    pub fn children(&self, rank: usize) -> impl DoubleEndedIterator<Item = usize> {
        self.order.iter().copied().filter(move |&child| self.parents[child] == Some(rank))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_site_is_named_outright_or_by_the_beginning_of_its_hosts() {
        assert_eq!(site_of("n12", " east "), "east");
        let sites = "east=n, west = n1*,east=gpu";
        assert_eq!(
            ["n02", "n12", "gpu7", "login"].map(|node| site_of(node, sites)),
            ["east", "west", "east", ""]
        );
    }

    #[test]
    fn the_order_and_the_tree_leave_each_node_and_site_once() {
        let mut random = fastrand::Rng::with_seed(9);
        for ranks in 1..40 {
            let place = |_| Place::new(random.alphabetic().to_ascii_lowercase().min('c'), random.digit(3));
            let topology = Topology::new((0..ranks).map(place).collect());
            let (places, order) = (topology.places(), topology.order());
            let distinct = |key: fn(&Place) -> String| {
                places.iter().map(key).collect::<std::collections::BTreeSet<_>>().len()
            };
            let (sites, nodes) = (distinct(|it| it.site.clone()), distinct(|it| format!("{it:?}")));
            let neighbours = Vec::from_iter(order.windows(2).map(|pair| (pair[0], pair[1])));
            let edges = (0..ranks).flat_map(|rank| topology.children(rank).map(move |child| (rank, child)));
            for pairs in [neighbours, edges.collect()] {
                let count = |far| pairs.iter().filter(|&&(a, b)| topology.distance(a, b) == far).count();
                let found = [Distance::WithinNode, Distance::BetweenNodes, Distance::BetweenSites].map(count);
                assert_eq!(found, [ranks - nodes, nodes - sites, sites - 1]);
            }
            assert_eq!((order[0], topology.parent(0)), (0, None));
        }
    }
}
