//! Who watches whom.
//!
//! The members stand in three rings, each in another random order, and watch the two beside them in
//! each. So any member is a few hops from all others, and adding one moves few links.

use std::collections::BTreeSet;

use super::MemberId;

const RINGS: u64 = 3;
/// Each member has at least this many, and few have more. A smaller mesh is all-to-all.
pub const OBSERVERS: usize = 2 * RINGS as usize;

/// The relation is symmetric between members that are given the same list.
pub(super) fn neighbours(members: &[MemberId], me: MemberId) -> BTreeSet<MemberId> {
    let Some(mine) = members.iter().position(|id| *id == me) else { return BTreeSet::new() };
    let size = members.len();
    let mut graph = vec![Vec::new(); size];
    let link = |graph: &mut [Vec<usize>], a: usize, b: usize| {
        if a != b && !graph[a].contains(&b) {
            graph[a].push(b);
            graph[b].push(a);
        }
    };
    let mut order: Vec<usize> = (0..size).collect();
    for ring in 0..RINGS {
        order.sort_by_cached_key(|index| place(members[*index], ring));
        (0..size).for_each(|at| link(&mut graph, order[at], order[(at + 1) % size]));
    }
    // Two members can be side by side in several rings, which leaves both short.
    for at in 0..size {
        let member = order[at];
        while graph[member].len() < OBSERVERS.min(size - 1) {
            let others = (1..size).map(|step| order[(at + step) % size]);
            let others = others.filter(|other| !graph[member].contains(other));
            let least_busy = others.min_by_key(|other| graph[*other].len());
            link(&mut graph, member, least_busy.expect("somebody is not a neighbour yet"));
        }
    }
    graph[mine].iter().map(|index| members[*index]).collect()
}

/// An id is a hash, so each rotation of it gives an unrelated order.
fn place(id: MemberId, ring: u64) -> u64 {
    id.0.rotate_left(21 * ring as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn everybody_has_enough_observers_and_observes_them_in_turn() {
        for size in [1, 2, 3, 7, 8, 9, 10, 50, 200] {
            let members: Vec<_> = (0..size).map(|n| MemberId::of(&format!("m{n}"))).collect();
            let all: Vec<_> = members.iter().map(|id| neighbours(&members, *id)).collect();
            for (id, own) in members.iter().zip(&all) {
                assert!((OBSERVERS.min(size - 1)..=OBSERVERS + 1).contains(&own.len()), "{size}");
                let mut others = members.iter().zip(&all);
                assert!(others.all(|(other, theirs)| own.contains(other) == theirs.contains(id)));
            }
        }
    }
}
