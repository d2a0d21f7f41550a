//! The things that befall one member, each with the repair that it must get.

use anyhow::Result;
use quorate_admin::Fault;
use quorate_harness::faults::{Faults, Signal};
use quorate_harness::workload::Mix;

use crate::bed::Bed;
use crate::store::{Fate, Roll, Store};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mishap {
    Terminated,
    Killed,
    Frozen,
    LostVolume,
    /// It keeps running, so only the scrub of its disk can tell.
    DamagedLog,
    /// It finds out while it recovers.
    DamagedLogAndKilled,
    Corrupted,
    Diverged,
    Lying,
    /// It does nothing to a replica that is not the primary.
    Equivocating,
}

impl Mishap {
    /// Those that any member with a disk can suffer.
    pub const ALL: [Self; 8] = [
        Self::Terminated,
        Self::Killed,
        Self::Frozen,
        Self::LostVolume,
        Self::DamagedLog,
        Self::DamagedLogAndKilled,
        Self::Corrupted,
        Self::Diverged,
    ];

    pub fn needs_fault_injection(self) -> bool {
        matches!(self, Self::Corrupted | Self::Diverged | Self::Lying | Self::Equivocating)
    }

    /// A diverged member passes its own checksums, so it answers wrongly until it is found out.
    pub fn mix(self) -> Mix {
        if self == Self::Diverged { Mix::WritesOnly } else { Mix::ReadsAndWrites }
    }

    /// Strikes the victim, and waits until it has been repaired in the right way.
    pub async fn befall<B: Bed>(
        self,
        store: &Store<'_, B>,
        before: &Roll,
        victim: &str,
    ) -> Result<Roll> {
        self.strike(store, victim).await?;
        self.expect_repair(store, before, victim).await
    }

    pub async fn expect_repair<B: Bed>(
        self,
        store: &Store<'_, B>,
        before: &Roll,
        victim: &str,
    ) -> Result<Roll> {
        let (fate, event) = self.repair(victim);
        if let Some((reason, words)) = event {
            store.expect_event(reason, &words).await?;
        }
        if victim == before.leader {
            store.expect_named_as_leader(victim).await?;
        }
        store.expect(before, &[(victim, fate)]).await
    }

    pub async fn strike<B: Bed>(self, store: &Store<'_, B>, victim: &str) -> Result<()> {
        let faults = &store.faults;
        match self {
            Self::Terminated => faults.terminate(victim).await?,
            Self::Killed => faults.signal(&[victim], Signal::SIGKILL).await?,
            Self::Frozen => faults.signal(&[victim], Signal::SIGSTOP).await?,
            Self::LostVolume => faults.lose_volumes(&[victim]).await?,
            Self::DamagedLog => faults.damage_log(victim).await?,
            Self::DamagedLogAndKilled => {
                // Stopped first, so that its scrub cannot get there before the kill.
                faults.signal(&[victim], Signal::SIGSTOP).await?;
                faults.damage_log(victim).await?;
                faults.signal(&[victim], Signal::SIGKILL).await?;
            }
            Self::Corrupted => store.inject(victim, Fault::Corrupt).await?,
            Self::Diverged => store.inject(victim, Fault::Diverge).await?,
            Self::Lying => store.inject(victim, Fault::Lie).await?,
            Self::Equivocating => store.inject(victim, Fault::Equivocate).await?,
        }
        Ok(())
    }

    pub fn fate(self) -> Fate {
        self.repair("").0
    }

    /// With the Event that must explain it, unless the platform needs no help from the manager.
    fn repair(self, victim: &str) -> (Fate, Option<(&'static str, String)>) {
        let rebuilt = |cause| (Fate::Rebuilt, Some(("MemberRevoked", cause)));
        match self {
            Self::Terminated | Self::Killed => (Fate::Restarted, None),
            Self::Frozen => {
                (Fate::Restarted, Some(("MemberRestarted", format!("hear nothing from {victim}"))))
            }
            Self::LostVolume => rebuilt(format!("{victim} has lost its volume")),
            Self::DamagedLog | Self::DamagedLogAndKilled => {
                rebuilt(format!("{victim} found damage: log-"))
            }
            Self::Corrupted => rebuilt(format!("{victim} found damage")),
            Self::Diverged => rebuilt(format!("the state of {victim} differs")),
            Self::Lying => rebuilt(format!("{victim} gave 3 wrong replies in a row")),
            Self::Equivocating => rebuilt(format!("{victim} signed two requests for one slot")),
        }
    }
}
