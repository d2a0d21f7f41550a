//! Saving snapshots, and passing them between members.

use quorate_admin::{Incarnation, Membership, Phase, may_install};
use quorate_replica::storage::{Disk, LogTask, StorageError, save_snapshot};
use quorate_replica::{Image, ImageHeader, Participant};

use crate::Bug;
use crate::subjects::Simulated;
use crate::world::World;

impl<P: Simulated> World<P> {
    /// Saves, adopts and cleans up as three steps, with time for a crash between them.
    pub fn store_snapshot(
        &mut self,
        seat: usize,
        image: Image<P::State>,
        then: impl FnOnce(&mut Self, Image<P::State>) + 'static,
    ) {
        let [save, adopt, clean_up] = [(); 3].map(|()| self.millis(0..=150));
        self.later_on(seat, save, move |world| {
            let saved = match save_snapshot(&world.machines[seat].disk, &image, world.rng.u64(..)) {
                Ok(saved) => saved,
                Err(error) => return world.fail(seat, error),
            };
            world.later_on(seat, adopt, move |world| {
                let Some(obsolete) = world.write_log(seat, Some(LogTask::Adopt(saved))) else {
                    return;
                };
                world.later_on(seat, clean_up, move |world| {
                    obsolete.iter().for_each(|name| drop(world.machines[seat].disk.remove(name)));
                    then(world, image);
                });
            });
        });
    }

    /// Gives a blank member its first state, or moves a running one ahead.
    pub fn install(&mut self, seat: usize, image: Image<P::State>) {
        self.store_snapshot(seat, image, move |world, image| {
            let process = world.machines[seat].process.as_mut().expect("it is running");
            process.is_fetching = false;
            if let (Err(Phase::Receiving), Some(log)) = (&process.state, &process.log) {
                process.state =
                    Ok(P::Replica::start(&process.identity, log.boot(), image, world.limits));
            } else {
                world.try_turn(seat, |replica| replica.install(image));
            }
        });
    }

    pub fn fetch(&mut self, seat: usize, donor: Incarnation, known: Membership) {
        let Some(process) = &mut self.machines[seat].process else { return };
        if std::mem::replace(&mut process.is_fetching, true) {
            return;
        }
        let delay = self.millis(1..=200);
        self.later_on(seat, delay, move |world| {
            let Some(image) = world.download(seat, donor, &known) else {
                return world.give_up(seat, donor);
            };
            let delay = world.millis(1..=100);
            world.later_on(seat, delay, move |world| {
                if P::IS_BYZANTINE || world.is_vouched_for(seat, &image) {
                    world.checks.tally.note("snapshots transferred", 1);
                    world.install(seat, image);
                } else {
                    world.give_up(seat, donor);
                }
            });
        });
    }

    fn download(
        &mut self,
        seat: usize,
        donor: Incarnation,
        known: &Membership,
    ) -> Option<Image<P::State>> {
        let donor = self.reach(seat, donor)?;
        let mut bytes = Vec::new();
        let mut image = self.machines[donor].replica()?.snapshot();
        self.spoil_snapshot(donor, &mut image);
        if let Err(error) = image.write(&mut bytes) {
            self.fail(donor, error);
            return None;
        }
        if self.mishap(10) {
            bytes.truncate(self.rng.usize(..bytes.len()));
        }
        let needs_certificate = P::IS_BYZANTINE && self.bug != Some(Bug::TrustAnySnapshot);
        let approve = |header: &ImageHeader| match header.certified_bytes::<P::State>(known) {
            None if needs_certificate => Err(StorageError::Damaged("it has no certificate".into())),
            bytes => Ok(bytes),
        };
        Image::read(&bytes[..], approve).ok()
    }

    fn is_vouched_for(&mut self, seat: usize, image: &Image<P::State>) -> bool {
        let (me, checkpoint) = (self.machines[seat].incarnation, &image.checkpoint);
        let mut vote = |voter| {
            let voter = self.reach(seat, voter)?;
            self.machines[voter].replica()?.digest_at(checkpoint.slot)
        };
        let membership = &checkpoint.membership;
        let votes: Vec<_> =
            membership.voters().filter(|id| *id != me).filter_map(&mut vote).collect();
        may_install(image.digest(), &votes, membership, membership.is_voter(me))
    }

    fn give_up(&mut self, seat: usize, donor: Incarnation) {
        let Some(process) = &mut self.machines[seat].process else { return };
        process.is_fetching = false;
        if matches!(process.state, Err(Phase::Receiving)) {
            process.failed_donors.push(donor);
            process.state = Err(Phase::Blank { failed_donors: process.failed_donors.clone() });
        }
    }
}
