use std::cell::RefCell;
use std::rc::Rc;

use quorate_protocols::pbft::{
    CHECKPOINT_SLOTS, CHUNK_BYTES_MAX, Content, Message, Mischief, NULL, Outcome, Proposal,
    Request, Vote,
};
use quorate_protocols::{Change, Identity, Membership, Pass, Signer};
use quorate_replica::storage::StorageError;
use quorate_replica::{Image, ImageHeader};
use quorate_services::StateMachine;
use quorate_services::kv::Store;

use crate::cluster::{Cluster, GATEWAY, founders, id, identity, operator, put, sealed, start};

fn signed_vote(by: usize, slot: u64, request: [u8; 32]) -> Vote {
    let signed = identity(by).sign(Proposal { view: 0, slot, request });
    Vote { proposal: signed.statement, signature: Some(signed.signature) }
}

/// Keeps the messages that `wanted` picks, and lets all through.
fn tap(
    cluster: &mut Cluster,
    wanted: fn(usize, usize, &Message) -> bool,
) -> Rc<RefCell<Vec<Message>>> {
    let tapped = Rc::new(RefCell::new(Vec::new()));
    let kept = tapped.clone();
    cluster.filter(move |from, to, message| {
        kept.borrow_mut().extend(wanted(from, to, message).then(|| message.clone()));
        true
    });
    tapped
}

#[test]
fn a_quorum_is_of_the_full_size_and_any_two_share_an_honest_member() {
    let of = |size| Membership { size, ..founders() };
    let sizes = [4, 5, 6, 7, 10].map(|size| (of(size).liars_max(), of(size).quorum()));
    assert_eq!(sizes, [(1, 3), (1, 4), (1, 4), (2, 5), (3, 7)]);
}

#[test]
fn no_vote_leaves_before_it_is_stored() {
    let mut cluster = Cluster::new();
    let votes = tap(&mut cluster, |_, _, it| {
        matches!(it, Message::PrePrepare(_) | Message::Prepare(_) | Message::Commit(_))
    });
    cluster.are_disks_stalled = true;
    cluster.gateway.submit(put("a"), ());
    cluster.run(12);
    assert_eq!(*votes.borrow(), []);
    cluster.are_disks_stalled = false;
    cluster.settle();
    assert_eq!(cluster.applied(), [1; 4]);
}

#[test]
fn a_primary_counts_once_however_often_it_votes() {
    let mut cluster = Cluster::new();

    let vote = signed_vote(0, 1, NULL);
    let votes = [Message::PrePrepare(vote), Message::Prepare(vote), Message::Commit(vote.proposal)];
    let sent = tap(&mut cluster, |from, _, it| from == 1 && matches!(it, Message::Commit(_)));
    cluster.also_drop(|_, _, _| true);
    for vote in votes.iter().cycle().take(9) {
        cluster.deliver(0, 1, &sealed(vote));
    }
    cluster.settle();
    assert_eq!(*sent.borrow(), []);

    cluster.deliver(2, 1, &sealed(&Message::Prepare(signed_vote(2, 1, [1; 32]))));
    cluster.settle();
    assert_eq!(*sent.borrow(), [], "a prepare for another request");
    cluster.deliver(3, 1, &sealed(&Message::Prepare(vote)));
    cluster.settle();
    assert_eq!((sent.borrow().len(), cluster.applied()[1]), (3, 0));
    cluster.deliver(3, 1, &sealed(&Message::Commit(vote.proposal)));
    cluster.settle();
    assert_eq!(cluster.applied()[1], 1);
}

#[test]
fn only_the_primary_proposes_and_only_within_the_window() {
    let mut cluster = Cluster::new();
    let prepares = tap(&mut cluster, |_, _, it| matches!(it, Message::Prepare(_)));
    cluster.deliver(2, 1, &sealed(&Message::PrePrepare(signed_vote(2, 1, NULL))));
    cluster.deliver(0, 1, &sealed(&Message::PrePrepare(signed_vote(0, 200, NULL))));
    cluster.settle();
    assert_eq!(*prepares.borrow(), []);
}

#[test]
fn a_primary_cannot_forge_a_request() {
    let key = identity(0).signer.public_key();
    let home_made = Pass::issue(&identity(0).signer, "gateway", key);
    for (pass, is_genuine) in
        [(Some(home_made), false), (identity(GATEWAY).pass, false), (identity(GATEWAY).pass, true)]
    {
        let mut cluster = Cluster::new();
        let author = Identity { pass, ..identity(if is_genuine { GATEWAY } else { 0 }) };
        let (digest, request) = Request::signed(&author, &Content::Barrier(id(0), 1));
        let pre_prepare = Message::PrePrepare(signed_vote(0, 1, digest));
        for message in [pre_prepare].into_iter().chain(request.chunks(digest).map(Message::Chunk)) {
            (1..4).for_each(|to| cluster.deliver(0, to, &sealed(&message)));
            cluster.settle();
        }
        assert_eq!(cluster.applied()[1..], [u64::from(is_genuine); 3]);
    }
}

#[test]
fn a_request_that_is_ordered_again_runs_once() {
    let mut cluster = Cluster::new();
    let chunks = tap(&mut cluster, |from, to, it| {
        (from, to) == (GATEWAY, 0) && matches!(it, Message::Chunk(_))
    });
    cluster.write("old").unwrap();
    cluster.write("new").unwrap();
    let Message::Chunk(old) = chunks.borrow()[0].clone() else { unreachable!() };
    for message in [Message::PrePrepare(signed_vote(0, 3, old.request)), Message::Chunk(old)] {
        (1..4).for_each(|to| cluster.deliver(0, to, &sealed(&message)));
        cluster.settle();
    }
    cluster.run(20);
    assert_eq!(cluster.gateway.applied(), 3);
    assert_eq!(cluster.read().unwrap(), "new");
}

#[test]
fn a_large_request_travels_in_chunks_and_a_spoilt_copy_is_fetched_again() {
    let mut cluster = Cluster::new();
    cluster.filter(|from, to, message| {
        assert!(sealed(message).len() < CHUNK_BYTES_MAX + 300);
        if let (GATEWAY, 2, Message::Chunk(chunk)) = (from, to, message) {
            chunk.bytes = vec![0; chunk.bytes.len()].into();
        }
        true
    });
    let value: Vec<u8> = (0..1_400_000_u32).map(|n| (n % 251) as u8).collect();
    cluster.write(value.clone()).unwrap();
    cluster.run(4);
    assert_eq!(cluster.replicas[2].digest_at(1), cluster.gateway.digest_at(1));
    assert_eq!(cluster.read().unwrap(), value);
}

#[test]
fn a_reply_needs_two_replicas_to_agree() {
    let mut cluster = Cluster::new();
    cluster
        .filter(|from, to, it| !(to == GATEWAY && from != 0 && matches!(it, Message::Executed(_))));
    let lie = Message::Executed(vec![Outcome { slot: 1, request: NULL, state: NULL }]);
    (0..3).for_each(|_| cluster.deliver(1, GATEWAY, &sealed(&lie)));
    assert_eq!(cluster.write("a"), None);
    assert_eq!((cluster.applied(), cluster.gateway.applied()), (vec![1; 4], 0));

    cluster.filter(|_, _, _| true);
    cluster.run(10);
    assert!(matches!(cluster.replies[..], [Ok(Ok(_))]));
    let strikes = cluster.gateway.protocol().conduct().values().map(|it| it.strikes);
    assert_eq!(strikes.collect::<Vec<_>>(), [0, 1, 0, 0]);
}

#[test]
fn a_read_needs_three_matches_and_is_otherwise_ordered() {
    let mut cluster = Cluster::new();
    cluster.write("a").unwrap();
    cluster.filter(|from, to, message| {
        if from == 3 {
            Mischief::Lie.alter(&identity(3), &founders(), id(to), message);
        }
        true
    });
    assert_eq!((cluster.read().unwrap(), cluster.applied()[0]), ("a".into(), 1));

    cluster.also_drop(|from, _, it| from == 2 && matches!(it, Message::ReadAt { .. }));
    assert_eq!((cluster.read().unwrap(), cluster.applied()[0]), ("a".into(), 2));
}

#[test]
fn a_replica_answers_a_read_only_once_it_has_executed_what_it_prepared() {
    let mut cluster = Cluster::new();
    cluster.filter(|_, _, it| !matches!(it, Message::Commit(_)));
    cluster.gateway.submit(put("a"), ());
    cluster.settle();
    let answers = tap(&mut cluster, |_, _, it| matches!(it, Message::ReadAt { .. }));
    cluster.deliver(GATEWAY, 1, &sealed(&Message::Read(7)));
    cluster.settle();
    assert_eq!(*answers.borrow(), []);
    cluster.run(10);
    assert!(matches!(answers.borrow()[..], [Message::ReadAt { id: 7, slot: 1, .. }]));
}

#[test]
fn a_view_change_carries_a_request_that_one_replica_has_executed() {
    let mut cluster = Cluster::new();
    cluster.filter(|_, to, it| match it {
        Message::Commit(_) => to == 0,
        Message::Executed(_) => false,
        _ => true,
    });
    cluster.gateway.submit(put("a"), ());
    cluster.settle();
    assert_eq!(cluster.applied(), [1, 0, 0, 0]);

    // Neither the old primary nor the gateway helps.
    cluster.filter(|from, to, _| ![from, to].iter().any(|it| [0, GATEWAY].contains(it)));
    cluster.run(100);
    assert_eq!(cluster.replicas[1].status().leader, Some(id(1)));
    assert!(cluster.replicas.iter().all(|it| it.digest_at(1) == cluster.replicas[0].digest_at(1)));
}

#[test]
fn one_replica_cannot_start_a_view_change() {
    let mut cluster = Cluster::new();
    (0..3).for_each(|to| cluster.deliver(3, to, &sealed(&Message::Wish(5))));
    cluster.run(200);
    assert_eq!(cluster.gateway.status().term, 1);
}

#[test]
fn a_primary_falls_if_it_censors_or_crawls_and_not_if_it_is_prompt() {
    for (delay, falls) in [(Some(1), false), (Some(5), true), (None, true)] {
        let mut cluster = Cluster::new();
        for _ in 0..50 {
            let chunks = tap(&mut cluster, |from, to, it| {
                (from, to) == (GATEWAY, 0) && matches!(it, Message::Chunk(_))
            });
            cluster.also_drop(|_, to, it| to == 0 && matches!(it, Message::Chunk(_)));
            cluster.gateway.submit(put("a"), ());
            cluster.run(delay.unwrap_or(1));
            for chunk in chunks.take().iter().filter(|_| delay.is_some()) {
                cluster.deliver(GATEWAY, 0, &sealed(chunk));
            }
            cluster.settle();
        }
        assert_eq!(cluster.primary() != Some(id(0)), falls, "a delay of {delay:?} ticks");
        assert_eq!(cluster.replies.len(), 50);
    }
}

#[test]
fn a_primary_falls_if_it_keeps_requests_behind_padding() {
    let mut cluster = Cluster::new();

    let requests = tap(&mut cluster, |from, to, it| {
        (from, to) == (GATEWAY, 0) && matches!(it, Message::Chunk(_))
    });
    cluster.gateway.submit(put("a"), ());
    cluster.also_drop(|from, _, it| from == 0 && !matches!(it, Message::Standing(_)));
    cluster.settle();
    let Message::Chunk(request) = requests.take().remove(0) else { unreachable!() };
    // With its own vote withheld, each slot waits until the last backup has been told of it.
    cluster.also_drop(|_, to, it| to == 3 && matches!(it, Message::Prepare(_)));
    let vote = |slot| signed_vote(0, slot, if slot == 30 { request.request } else { NULL });
    for slot in 1..=30 {
        (1..3).for_each(|to| cluster.deliver(0, to, &sealed(&Message::PrePrepare(vote(slot)))));
    }
    for slot in 1..=20 {
        for from in [0, 1] {
            cluster.deliver(from, 3, &sealed(&Message::Prepare(vote(slot))));
        }
        cluster.run(3);
    }
    assert_eq!(cluster.gateway.status().term, 2);
}

#[test]
fn a_gateway_does_not_serve_from_an_old_copy() {
    let mut cluster = Cluster::new();
    cluster.write("a").unwrap();
    cluster.gateway = start(GATEWAY, Image::genesis(founders()));
    cluster.filter(|from, to, it| match it {
        Message::Standing(standing) if from == 0 => {
            standing.executed = 0;
            true
        }
        _ => to != GATEWAY || (from == 1 && matches!(it, Message::Standing(_))),
    });
    cluster.run(50);
    assert!(!cluster.gateway.serves());
    cluster.filter(|_, _, _| true);
    cluster.run(20);
    assert!(cluster.gateway.serves() && cluster.write("b").is_some());
}

#[test]
fn two_pre_prepares_convict_a_primary_and_a_forgery_convicts_nobody() {
    let mut cluster = Cluster::new();
    cluster.filter(|from, to, message| {
        if from == 0 {
            Mischief::Equivocate.alter(&identity(0), &founders(), id(to), message);
        }
        true
    });
    cluster.write("a").unwrap();
    cluster.run(8);
    let proofs = cluster.replicas[1..].iter().flat_map(|it| it.protocol().convictions());
    let culprits: Vec<_> = proofs.map(|proof| proof.culprit_in(&founders())).collect();
    assert!(!culprits.is_empty() && culprits.iter().all(|it| *it == Some(id(0))), "{culprits:?}");
    assert_eq!(cluster.primary(), Some(id(1)));
    assert_eq!(Mischief::frame(&identity(0), id(1)).culprit_in(&founders()), None);
}

fn rekey(cluster: &mut Cluster, change: Change, operator: &Signer) {
    let next = cluster.gateway.membership().after(&change).unwrap();
    cluster.gateway.propose_membership(next.sealed_by(operator));
    cluster.run(12);
}

#[test]
fn rekeying_needs_the_operator_and_opens_an_epoch_beyond_the_high_watermark() {
    let mut cluster = Cluster::new();
    rekey(&mut cluster, Change::Revoke(id(3)), &identity(GATEWAY).signer);
    assert_eq!((cluster.gateway.applied(), cluster.gateway.membership().version), (1, 1));

    rekey(&mut cluster, Change::Revoke(id(3)), &operator());
    assert_eq!(cluster.applied()[..3], [3 * CHECKPOINT_SLOTS; 3]);
    let key = identity(4).signer.public_key();
    let admit = Change::Admit { name: "m3".into(), incarnation: id(4), address: "".into(), key };
    rekey(&mut cluster, admit, &operator());
    cluster.add_replica(cluster.replicas[0].snapshot());

    // The old key makes no quorum, and nor does the new one yet.
    cluster.filter(|from, _, _| from != 2);
    let applied = cluster.applied()[0];
    let proposal = Proposal { view: 2 << 32, slot: applied + 1, request: NULL };
    let executed =
        Message::Executed(vec![Outcome { slot: applied + 1, request: NULL, state: NULL }]);
    for (from, message) in
        [3, 4].into_iter().flat_map(|it| [(it, Message::Commit(proposal)), (it, executed.clone())])
    {
        cluster.deliver(from, 1, &sealed(&message));
    }
    assert_eq!((cluster.write("a"), cluster.applied()[1]), (None, applied));

    cluster.filter(|_, _, _| true);
    cluster.run(300);
    rekey(&mut cluster, Change::Promote(id(4)), &operator());
    cluster.filter(|from, _, _| from != 2);
    cluster.replies.clear();
    assert!(cluster.write("b").is_some());
}

#[test]
fn one_replica_that_has_executed_a_rekeying_helps_the_others_to_it() {
    let mut cluster = Cluster::new();
    // Replica 3 takes part in what follows the rekeying, and is then lost. Replica 2 misses it.
    cluster.filter(|_, to, it| match it {
        Message::Commit(_) | Message::Executed(_) => false,
        Message::PrePrepare(vote) | Message::Prepare(vote) => to != 2 || vote.proposal.slot == 1,
        _ => true,
    });
    rekey(&mut cluster, Change::Revoke(id(3)), &operator());
    cluster.gateway.submit(put("a"), ());
    cluster.settle();
    cluster.filter(|from, to, it| match it {
        Message::Commit(proposal) => to == 0 && proposal.slot == 1,
        _ => matches!(it, Message::Standing(_)) && from != GATEWAY,
    });
    cluster.run(8);
    assert_eq!(cluster.applied(), [3 * CHECKPOINT_SLOTS, 0, 0, 0]);

    cluster.filter(|from, to, it| {
        let is_old_vote = match it {
            Message::Commit(proposal) | Message::Prepare(Vote { proposal, .. }) => {
                proposal.view == 0
            }
            _ => false,
        };
        from != 3 && to != 3 && !is_old_vote
    });
    cluster.run(200);
    assert_eq!(cluster.gateway.membership().version, 2);
}

#[test]
fn a_snapshot_needs_a_certificate_for_its_very_state() {
    let mut cluster = Cluster::new();
    (0..=CHECKPOINT_SLOTS).for_each(|_| assert!(cluster.write("a").is_some()));
    let is_accepted = |image: &Image<Store>, known: &Membership| {
        let mut bytes = Vec::new();
        image.write(&mut bytes).unwrap();
        let approve = |header: &ImageHeader| {
            header.certified_bytes::<Store>(known).map(Some).ok_or(StorageError::Damaged("".into()))
        };
        Image::<Store>::read(&bytes[..], approve).is_ok()
    };
    let stable = cluster.replicas[0].snapshot();
    assert_eq!(stable.checkpoint.slot, CHECKPOINT_SLOTS);
    assert!(
        is_accepted(&stable, &founders()) && is_accepted(&Image::genesis(founders()), &founders())
    );

    let spoilers: [fn(&mut Image<Store>); 5] = [
        |image| assert!(image.machine.diverge()),
        |image| image.checkpoint.certificate = None,
        |image| drop(image.checkpoint.certificate.as_mut().unwrap().signatures.drain(2..)),
        |image| {
            let signatures = &mut image.checkpoint.certificate.as_mut().unwrap().signatures;
            *signatures = vec![signatures[0]; 3];
        },
        |image| *image = Image::genesis(founders().sealed_by(&identity(0).signer)),
    ];
    for (number, spoil) in spoilers.into_iter().enumerate() {
        let mut image = stable.clone();
        spoil(&mut image);
        assert!(!is_accepted(&image, &founders()), "spoiler {number}");
    }
    let later = founders().after(&Change::Revoke(id(3))).unwrap().sealed_by(&operator());
    assert!(!is_accepted(&stable, &later), "from an epoch whose keys have been replaced");
}
