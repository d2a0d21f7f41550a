//! Choosing the members that a step strikes, within what the resource can take.

use std::fmt;

use quorate_admin::{Duty, Fault};
use quorate_crds::{MemberStatus, PROMPT_REBUILDS, Quorum, Role};

use crate::step::{Aim, Blow, Step, Strike};

#[derive(Clone, Debug, PartialEq)]
pub struct Hit {
    pub member: String,
    /// Its name to the platform.
    pub(crate) pod: String,
    pub(crate) blow: Blow,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum Unfit {
    /// A few more would halt its rebuilds, and leave it broken.
    #[error(
        "{0} has been rebuilt {PROMPT_REBUILDS} times within an hour, so its next rebuild would be \
         held back. Wait, or set spec.paused to true and back to false"
    )]
    Spent(String),
    #[error("{0}")]
    Impossible(String),
}

/// A resource's members at a moment when all are healthy.
pub(crate) struct Troupe(pub Vec<Player>);

pub(crate) struct Player {
    pub status: MemberStatus,
    pub role: Role,
}

struct Casting<'a> {
    troupe: &'a Troupe,
    rng: fastrand::Rng,
    chosen: Vec<(&'a Player, Blow)>,
}

impl Troupe {
    /// The same seed gives the same members, as long as the same one leads.
    pub fn cast(&self, step: &Step, seed: u64) -> Result<Vec<Hit>, Unfit> {
        let mut casting =
            Casting { troupe: self, rng: fastrand::Rng::with_seed(seed), chosen: vec![] };
        let mut strikes: Vec<&Strike> = step.0.iter().collect();
        // Those with the least choice go first.
        strikes.sort_by_key(|strike| self.0.iter().filter(|it| self.is_meant(it, strike)).count());
        strikes.into_iter().try_for_each(|strike| casting.add(strike))?;
        let hit = |(Player { status, .. }, blow): (&Player, Blow)| Hit {
            member: status.name.clone(),
            pod: status.pod.clone().unwrap_or(status.name.clone()),
            blow,
        };
        Ok(casting.chosen.into_iter().map(hit).collect())
    }

    fn is_meant(&self, player: &Player, Strike { blow, aim }: &Strike) -> bool {
        let MemberStatus { name, pod, leader, .. } = &player.status;
        match aim {
            Aim::Any if *blow == Blow::Acted(Fault::Equivocate) => *leader,
            Aim::Any | Aim::Tolerated | Aim::All => true,
            Aim::Leader => *leader,
            Aim::Follower => !leader && self.peers(player).any(|it| it.status.leader),
            Aim::Named(word) => {
                [Some(&**name), pod.as_deref(), Some(player.role.name)].contains(&Some(word))
                    || (word.starts_with(player.role.name) && name.ends_with(&format!("-{word}")))
            }
        }
    }

    /// With itself.
    fn peers<'a>(&'a self, of: &'a Player) -> impl Iterator<Item = &'a Player> {
        self.0.iter().filter(|it| it.role.name == of.role.name)
    }

    /// How many of the player's role may suffer this at once.
    fn tolerance(&self, player: &Player, blow: &Blow) -> usize {
        let (Role { quorum, duty, .. }, size) = (player.role, self.peers(player).count());
        match quorum {
            Quorum::Two if player.would_mislead(blow) => 1,
            // The verdicts of a mesh are a majority's.
            Quorum::Any if duty.is_none() => Quorum::Majority.tolerance(size),
            _ => quorum.tolerance(size),
        }
    }
}

impl Player {
    fn can_suffer(&self, blow: &Blow) -> bool {
        match blow {
            Blow::Acted(Fault::Lie) => self.may_lie(),
            Blow::Acted(Fault::Equivocate) => self.may_lie() && self.status.leader,
            // It is trusted, so others would act on what it then says.
            Blow::Acted(Fault::Diverge) if self.role.duty == Some(Duty::Sequencer) => false,
            blow => self.role.has_disk || !blow.needs_rebuild(),
        }
    }

    /// A reservation replica has no checksums, so two that are corrupt would agree on a wrong answer.
    fn would_mislead(&self, blow: &Blow) -> bool {
        blow.is_deceit() || (blow.tampers() && self.role.duty == Some(Duty::Replica))
    }

    fn may_lie(&self) -> bool {
        matches!(self.role.duty, Some(Duty::Replica | Duty::BftReplica))
    }

    fn is_spent_for(&self, blow: &Blow) -> bool {
        // A reservation replica that hangs is not trusted again.
        let is_distrusted =
            self.role.duty == Some(Duty::Replica) && *blow == Blow::Acted(Fault::Freeze);
        (blow.needs_rebuild() || is_distrusted)
            && self.status.rebuilds >= Some(PROMPT_REBUILDS.cast_signed())
    }
}

impl<'a> Casting<'a> {
    fn add(&mut self, strike: &Strike) -> Result<(), Unfit> {
        let Strike { blow, aim } = strike;
        let mut candidates = self.candidates(strike)?;
        if *aim == Aim::All {
            if blow.disables() && !blow.ends_process() {
                return Err(Unfit::Impossible(format!("{blow} cannot be for all; try tolerated")));
            }
            return candidates.into_iter().try_for_each(|player| self.choose(player, blow));
        }
        candidates.retain(|player| self.has_room_for(player, blow));
        let Some(first) = candidates.first().map(|player| player.status.name.clone()) else {
            return Err(Unfit::Impossible(
                "that is more than it survives at once; `kill all` causes an outage on purpose"
                    .into(),
            ));
        };
        candidates.retain(|player| !player.is_spent_for(blow));
        if *aim == Aim::Tolerated {
            candidates.sort_by_key(|player| !player.status.leader);
        } else {
            candidates.truncate(1);
        }
        candidates.first().ok_or(Unfit::Spent(first))?;
        for player in candidates {
            if self.has_room_for(player, blow) {
                self.choose(player, blow)?;
            }
        }
        Ok(())
    }

    /// At least one, in a random order.
    fn candidates(&mut self, strike: &Strike) -> Result<Vec<&'a Player>, Unfit> {
        let Strike { blow, aim } = strike;
        let impossible = |why| Err(Unfit::Impossible(why));
        let mut players: Vec<_> = self.troupe.0.iter().collect();
        self.rng.shuffle(&mut players);
        players.retain(|player| self.troupe.is_meant(player, strike));
        if players.is_empty() {
            return impossible(match aim {
                Aim::Named(word) => format!("no member or role is called {word}"),
                _ => "nobody leads in it".into(),
            });
        }
        players.retain(|player| player.can_suffer(blow));
        if players.is_empty() {
            return impossible(
                match blow {
                    Blow::Acted(Fault::Lie) => {
                        "only the replicas of a BftCluster or a reservation service can lie"
                    }
                    Blow::Acted(Fault::Equivocate) => {
                        "only the primary of a BftCluster can equivocate"
                    }
                    _ => "that takes a member with a volume, and no sequencer can diverge",
                }
                .into(),
            );
        }
        players.retain(|player| self.chosen.iter().all(|(other, _)| other.status != player.status));
        if players.is_empty() {
            return impossible(format!("{aim} is struck twice"));
        }
        Ok(players)
    }

    fn has_room_for(&self, player: &Player, blow: &Blow) -> bool {
        let peers = self.chosen.iter().filter(|(other, _)| other.role.name == player.role.name);
        let disabled = peers.clone().filter(|(_, blow)| blow.disables()).count();
        let misleading = peers.filter(|(_, blow)| player.would_mislead(blow)).count();
        let most = |blow| self.troupe.tolerance(player, blow);
        !blow.disables()
            || (disabled < most(&Blow::Kill)
                && (!player.would_mislead(blow) || misleading < most(blow)))
    }

    fn choose(&mut self, player: &'a Player, blow: &Blow) -> Result<(), Unfit> {
        self.chosen.push((player, blow.clone()));
        if let Blow::Acted(Fault::Cut(whom)) = blow {
            let mut peers =
                self.candidates(&Strike { blow: blow.clone(), aim: Aim::from(&**whom) })?;
            // Gateways and front ends have nothing to say to their own kind.
            let is_edge = !player.role.has_disk && player.role.duty.is_some();
            peers.sort_by_key(|peer| (peer.role.name == player.role.name) == is_edge);
            self.chosen.pop();
            self.chosen.push((player, Blow::Acted(Fault::Cut(peers[0].status.name.clone()))));
        }
        Ok(())
    }
}

impl Hit {
    /// Each fault once, with its members.
    pub(crate) fn describe(hits: &[Self]) -> String {
        let describe = |alike: &[Self]| {
            let mut members = Vec::from_iter(alike.iter().map(|hit| &*hit.member));
            members.sort_unstable();
            format!("{} {}", alike[0].blow, members.join(", "))
        };
        Vec::from_iter(hits.chunk_by(|a, b| a.blow == b.blow).map(describe)).join(" and ")
    }

    /// Both ends of a cut feel it.
    pub(crate) fn involves(&self, member: &str) -> bool {
        self.member == member
            || matches!(&self.blow, Blow::Acted(Fault::Cut(peer)) if peer == member)
    }
}

impl fmt::Display for Hit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.blow, self.member)
    }
}

#[cfg(test)]
mod tests {
    use quorate_crds::{
        BftCluster, FailureDetectorMesh, Kind, PaxosStore, ReplicatedReservationService, names,
    };
    use serde_json::{Value, json};

    use super::*;

    /// The first member leads, but for in a mesh.
    fn troupe<K: Kind>(spec: Value) -> Troupe {
        let resource: K = serde_json::from_value(json!({"metadata": {}, "spec": spec})).unwrap();
        let mut players = Vec::new();
        for role in resource.roles() {
            for name in (0..role.replicas).map(|ordinal| names::pod("x", role.name, ordinal)) {
                let leader = players.is_empty() && role.has_disk;
                let status =
                    json!({"name": name, "role": role.name, "state": "Healthy", "leader": leader});
                players.push(Player { status: serde_json::from_value(status).unwrap(), role });
            }
        }
        Troupe(players)
    }

    /// The members' names, without `x-`.
    fn cast(troupe: &Troupe, step: &str, seed: u64) -> Result<Vec<String>, Unfit> {
        let hits = troupe.cast(&step.parse().unwrap(), seed)?;
        Ok(hits.iter().map(|hit| hit.member[2..].into()).collect())
    }

    fn roles(names: Result<Vec<String>, Unfit>) -> String {
        let mut initials: Vec<_> = names.unwrap().iter().map(|name| name[..1].to_owned()).collect();
        initials.sort();
        initials.concat()
    }

    #[test]
    fn tolerated_is_what_each_role_can_lose_and_has_the_leader() {
        let store = troupe::<PaxosStore>(json!({"replicas": 7}));
        let service = troupe::<ReplicatedReservationService>(json!({}));
        let bft = troupe::<BftCluster>(json!({"replicas": 7}));
        let mesh = troupe::<FailureDetectorMesh>(json!({"replicas": 5}));
        for seed in 0..20 {
            assert_eq!(cast(&store, "kill tolerated", seed).unwrap()[0], "store-0");
            assert_eq!(roles(cast(&store, "kill tolerated", seed)), "sss");
            assert_eq!(roles(cast(&service, "kill tolerated", seed)), "frrs");
            assert_eq!(roles(cast(&service, "lose-volume tolerated", seed)), "rrs");
            assert_eq!(roles(cast(&service, "lie tolerated", seed)), "r");
            assert_eq!(roles(cast(&bft, "lie tolerated", seed)), "rr");
            assert_eq!(roles(cast(&mesh, "freeze tolerated", seed)), "dd");
        }
    }

    #[test]
    fn more_than_a_kind_survives_is_refused() {
        let (store, alone) =
            (troupe::<PaxosStore>(json!({})), troupe::<PaxosStore>(json!({"replicas": 1})));
        let service = troupe::<ReplicatedReservationService>(json!({"replicas": 5}));
        let refused = [
            (&store, "kill and freeze", "more than it survives"),
            (&store, "lose-volume all", "cannot be for all"),
            (&store, "kill all and lose-volume", "survives|twice"),
            (&store, "loss=1 all", "cannot be for all"),
            (&store, "lose-volume and delay=5s", "more than it survives"),
            (&store, "kill leader and cut=any any", "more than it survives|twice"),
            (&service, "corrupt replica and corrupt replica", "more than it survives"),
            (&store, "lie", "can lie"),
            (&store, "kill store-3", "called store-3"),
            (&alone, "kill", "more than it survives"),
            (&service, "lie and diverge replica", "more than it survives"),
            (&service, "lose-volume frontend", "with a volume"),
            (&service, "equivocate", "primary of a BftCluster"),
        ];
        for (troupe, step, words) in refused {
            let error = cast(troupe, step, 1).unwrap_err().to_string();
            assert!(words.split('|').any(|it| error.contains(it)), "{step}: {error}");
        }
        assert_eq!(cast(&alone, "kill all", 1).unwrap(), ["store-0"]);
    }

    #[test]
    fn a_member_whose_next_rebuild_would_wait_is_spared() {
        let mut store = troupe::<PaxosStore>(json!({}));
        store.0[..2].iter_mut().for_each(|player| player.status.rebuilds = Some(2));
        assert!((0..20).all(|seed| cast(&store, "corrupt", seed).unwrap() == ["store-2"]));
        assert_eq!(cast(&store, "lose-volume leader", 1), Err(Unfit::Spent("x-store-0".into())));
        assert_eq!(cast(&store, "kill leader", 1).unwrap(), ["store-0"]);
    }

    #[test]
    fn a_cut_has_two_ends_and_a_name_is_kept_for_its_own_strike() {
        let store = troupe::<PaxosStore>(json!({"replicas": 5}));
        for seed in 0..20 {
            let cut = store.cast(&"cut=leader follower".parse().unwrap(), seed).unwrap();
            assert!(cut[0].member != "x-store-0" && cut[0].involves("x-store-0"), "{cut:?}");
            assert_eq!(cast(&store, "kill and freeze store-3", seed).unwrap()[0], "store-3");
        }
    }
}
