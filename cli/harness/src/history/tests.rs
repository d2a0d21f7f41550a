use super::Call::{Delete, Get, Put};
use super::Reply::{Found, Written};
use super::*;

fn unknown(invoked: u64, call: Call) -> Operation {
    let invoked = Duration::from_millis(invoked);
    Operation { client: 0, key: "k".into(), call, invoked, outcome: Outcome::Unknown }
}

fn done(invoked: u64, completed: u64, call: Call, reply: Reply) -> Operation {
    let outcome = Outcome::Completed { at: Duration::from_millis(completed), reply };
    Operation { outcome, ..unknown(invoked, call) }
}

fn read(invoked: u64, seen: Option<Value>) -> Operation {
    done(invoked, invoked + 1, Get, Found(seen))
}

fn write(invoked: u64, call: Call) -> Operation {
    done(invoked, invoked + 1, call, Written)
}

fn swap(expected: Value, new: Value) -> Call {
    Call::CompareAndSwap { expected: Some(expected), new }
}

#[track_caller]
fn assert_only_the_last_is_wrong(history: &[Operation]) {
    let (last, earlier) = history.split_last().unwrap();
    assert_eq!(check(earlier), Ok(()));
    let violation = check(history).unwrap_err();
    assert_eq!(violation.key, last.key);
    assert_eq!(violation.problem, Problem::NotLinearizable(Box::new(last.clone())));
    assert!(violation.operations.contains(last));
}

#[test]
fn a_stale_read_is_rejected() {
    assert_only_the_last_is_wrong(&[write(0, Put(1)), write(10, Put(2)), read(20, Some(1))]);
}

#[test]
fn reads_during_a_write_may_see_either_value_but_not_go_back() {
    let slow = done(10, 100, Put(2), Written);
    let reads = [read(20, Some(1)), read(30, Some(2)), read(40, Some(1))];
    assert_only_the_last_is_wrong(&[&[write(0, Put(1)), slow], &reads[..]].concat());
}

#[test]
fn a_lost_write_is_rejected() {
    assert_only_the_last_is_wrong(&[write(0, Put(1)), read(10, None)]);
}

#[test]
fn a_write_applied_twice_is_rejected() {
    for first in [write(0, Put(1)), unknown(0, Put(1))] {
        let overwritten = [first, read(10, Some(1)), write(20, Put(2)), read(30, Some(1))];
        assert_only_the_last_is_wrong(&overwritten);
    }
    let deleted = [unknown(0, Delete), write(10, Put(1)), read(20, None)];
    assert_only_the_last_is_wrong(&[&deleted[..], &[write(30, Put(2)), read(40, None)]].concat());
}

#[test]
fn a_resurrection_is_rejected() {
    assert_only_the_last_is_wrong(&[write(0, Put(1)), write(10, Delete), read(20, Some(1))]);
}

#[test]
fn two_swaps_cannot_win_from_one_value() {
    assert_only_the_last_is_wrong(&[
        write(0, Put(1)),
        write(10, swap(1, 2)),
        write(20, swap(1, 3)),
    ]);
}

#[test]
fn a_swap_cannot_fail_on_the_value_that_it_expects() {
    assert_only_the_last_is_wrong(&[write(0, Put(1)), done(10, 11, swap(1, 2), Found(Some(1)))]);
}

#[test]
fn a_value_cannot_be_read_before_it_is_written() {
    assert!(check(&[read(0, Some(1)), unknown(10, Put(1))]).is_err());
    assert_only_the_last_is_wrong(&[write(0, Put(1)), read(10, Some(7))]);
}

#[test]
fn an_unknown_write_may_land_late_through_a_chain_of_unknown_swaps() {
    let chain = [unknown(0, Put(1)), unknown(1, swap(1, 2)), unknown(2, swap(2, 3))];
    assert_eq!(check(&[&chain[..], &[write(10, Put(9)), read(20, Some(3))]].concat()), Ok(()));
}

#[test]
fn keys_are_independent() {
    let elsewhere = |operation| Operation { key: "other".into(), ..operation };
    let history = [write(0, Put(1)), elsewhere(read(10, None)), elsewhere(read(20, Some(1)))];
    assert_only_the_last_is_wrong(&history);
}

#[test]
fn a_thousand_unknown_writes_do_not_hide_a_stale_read() {
    let call = |n| [Put(n), Delete, swap(n.saturating_sub(2), n)][n as usize % 3];
    let mut history: History = (0..1000).map(|n| unknown(n, call(n))).collect();
    history.extend([write(2000, Put(2000)), write(2010, Put(2001)), read(2020, Some(2000))]);
    assert_only_the_last_is_wrong(&history);
}

#[test]
fn a_search_that_gives_up_fails() {
    let mut history: History = (0..40).map(|n| done(0, 10, Put(n), Written)).collect();
    history.extend([read(20, Some(0)), read(30, Some(1))]);
    // Padding makes each state dear, so that the bound is reached soon.
    history.extend((0..100_000).map(|n| read(100 + 2 * n, Some(1))));
    assert_eq!(check(&history).unwrap_err().problem, Problem::GaveUp);
}

#[test]
fn a_history_that_repeats_a_value_is_refused() {
    let violation = check(&[write(0, Put(1)), unknown(10, Put(1))]).unwrap_err();
    assert_eq!(violation.problem, Problem::ValueWrittenTwice(1));
}

/// The definition itself: try every order, and every choice of unknown operations to leave out.
fn some_order_explains(pending: &[Operation], value: Option<Value>) -> bool {
    let Some(deadline) = pending.iter().filter_map(Operation::completed).min() else { return true };
    pending.iter().enumerate().any(|(index, next)| {
        let (after, due) = match next.call {
            Put(new) => (Some(new), Written),
            Delete => (None, Written),
            Call::CompareAndSwap { expected, new } if expected == value => (Some(new), Written),
            Get | Call::CompareAndSwap { .. } => (value, Found(value)),
        };
        next.invoked <= deadline
            && !matches!(next.outcome, Outcome::Completed { reply, .. } if reply != due)
            && some_order_explains(&[&pending[..index], &pending[index + 1..]].concat(), after)
    })
}

#[test]
fn closing_unknown_outcomes_never_changes_the_verdict() {
    const LENGTH: u64 = 6;
    let mut rng = fastrand::Rng::with_seed(1);
    let mut valid = 0;
    for _ in 0..10_000 {
        let operation = |new| {
            let [expected, seen] = [(); 2].map(|()| rng.bool().then(|| rng.u64(..LENGTH)));
            let cas = Call::CompareAndSwap { expected, new };
            let (call, reply) = [
                (Get, Found(seen)),
                (Put(new), Written),
                (Delete, Written),
                (cas, Written),
                (cas, Found(seen)),
            ][rng.usize(..5)];
            let at = rng.u64(..12);
            if rng.bool() { unknown(at, call) } else { done(at, at + rng.u64(..4), call, reply) }
        };
        let history: History = (0..LENGTH).map(operation).collect();
        let expected = some_order_explains(&history, None);
        assert_eq!(check(&history).is_ok(), expected, "{history:#?}");
        valid += usize::from(expected);
    }
    assert!((1000..9000).contains(&valid), "{valid} valid histories test too little");
}
