//! Damage to a snapshot, and to the state itself.

use quorate_services::reservations::{Pricing, Reservations};
use quorate_services::{ScrubDepth, StateMachine};

use crate::support::{ServiceExt, service};

/// With a row in every table.
fn busy() -> Reservations {
    let mut service = service(Pricing::Flat);
    service.script(
        "MTLU0001 reserve MTL1 1 2#key => Reserved for 80, has 920
         MTLU0002 wait MTL1 1 2 => Waitlisted at 1",
    );
    service
}

/// A member refuses a snapshot that is unreadable, or whose digest is not the one announced.
#[test]
fn a_damaged_snapshot_is_unreadable_or_has_another_digest() {
    let service = busy();
    let chunks: Vec<_> = service.snapshot().map(Result::unwrap).collect();
    let restore = |damage: &dyn Fn(&mut Vec<Vec<u8>>)| {
        let mut chunks = chunks.clone();
        damage(&mut chunks);
        Reservations::restore(chunks.into_iter()).map(|it| it.digest())
    };
    let sound = Ok(service.digest());
    assert_eq!(restore(&|_| ()), sound);
    assert!(restore(&Vec::clear).is_err());
    assert!(restore(&|it| it[0][0] += 1).is_err(), "a later format");
    for (index, chunk) in chunks.iter().enumerate() {
        assert!(restore(&|it| it[index].truncate(chunk.len() - 1)).is_err(), "chunk {index}");
        assert_ne!(restore(&|it| drop(it.remove(index))), sound, "chunk {index}");
        for bit in 0..chunk.len() * 8 {
            let flipped = restore(&|it| it[index][bit / 8] ^= 1 << (bit % 8));
            assert_ne!(flipped, sound, "chunk {index}, bit {bit}");
        }
    }
}

#[test]
fn corruption_is_found_at_home_and_divergence_only_by_others() {
    let sound = busy();
    let (mut corrupt, mut diverged) = (sound.clone(), sound.clone());
    assert!(corrupt.corrupt() && diverged.diverge());
    let check = |it: &Reservations| {
        let is_clean = it.scrub(ScrubDepth::Digest, &mut || ()).is_ok();
        (is_clean, it.snapshot().all(|chunk| chunk.is_ok()), it.digest() == sound.digest())
    };
    assert_eq!(check(&sound), (true, true, true));
    assert_eq!(check(&corrupt), (false, false, true));
    assert_eq!(check(&diverged), (true, true, false));
}
