//! Walks through any graph of blocks or values. None recurses, since a graph may be as deep as it is large.

use cranelift_entity::{EntityRef, EntitySet};

/// `starts`, and all that `next` leads to from them.
pub fn reached<E: EntityRef, I: IntoIterator<Item = E>>(
    starts: impl IntoIterator<Item = E>,
    next: impl Fn(E) -> I,
) -> EntitySet<E> {
    let (mut pending, mut seen) = (Vec::from_iter(starts), EntitySet::new());
    while let Some(node) = pending.pop() {
        if seen.insert(node) {
            pending.extend(next(node));
        }
    }
    seen
}

/// The same, in the order in which a depth-first search is done with them.
pub fn postorder<E: EntityRef, I: Iterator<Item = E>>(
    starts: impl IntoIterator<Item = E>,
    next: impl Fn(E) -> I,
) -> Vec<E> {
    let (mut order, mut seen) = (Vec::new(), EntitySet::new());
    for start in starts {
        let mut path = Vec::from_iter(seen.insert(start).then(|| (start, next(start))));
        while let Some((node, rest)) = path.last_mut() {
            match rest.find(|&other| seen.insert(other)) {
                Some(other) => path.push((other, next(other))),
                None => {
                    order.push(*node);
                    path.pop();
                }
            }
        }
    }
    order
}
