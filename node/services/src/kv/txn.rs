//! Transactions, in three steps: choose the branches, check all that could be refused, run.

use std::cmp::Ordering;

use super::error::Failure;
use super::history::History;
use super::index::Direction;
use super::lease::Leases;
use super::pb::compare::{CompareResult, CompareTarget, TargetUnion};
use super::pb::request_op::Request;
use super::pb::response_op::Response;
use super::pb::{self, TxnRequest, TxnResponse};
use super::record::Metadata;
use super::request::requests;
use super::response::header;
use super::span::{End, Span};
use super::{Error, range, write};
use crate::Damage;

pub(super) fn read(history: &History, request: &TxnRequest) -> Result<TxnResponse, Failure> {
    let plan = Plan::choose(history, request)?;
    plan.check_ranges(history)?;
    let response = plan.run(&mut |step| match step {
        Step::Range(request) => Ok(Response::ResponseRange(range::range(history, request)?)),
        Step::Put(_) | Step::Delete(_) => Err(Error::WriteInQuery.into()),
    })?;
    Ok(TxnResponse { header: header(history.revision()), ..response })
}

pub(super) fn apply(
    history: &mut History,
    leases: &Leases,
    request: &TxnRequest,
    quota: u64,
) -> Result<TxnResponse, Failure> {
    let plan = Plan::choose(history, request)?;
    let puts = plan.check_puts(history, leases)?;
    plan.check_ranges(history)?;
    write::check_space(history, &puts, quota)?;
    let revision = history.revision() + 1;
    let response = plan.run(&mut |step| {
        Ok(match step {
            Step::Range(request) => Response::ResponseRange(range::range(history, request)?),
            Step::Put(request) => Response::ResponsePut(write::put(history, request, revision)?),
            Step::Delete(request) => {
                Response::ResponseDeleteRange(write::delete_range(history, request, revision)?)
            }
        })
    })?;
    Ok(TxnResponse { header: header(history.revision()), ..response })
}

/// The most keys that a read-only transaction can visit, if the request alone tells.
pub(super) fn keys_visited(request: &TxnRequest) -> Option<usize> {
    let compares = request.compare.iter().map(|compare| compare.range_end.is_empty().then_some(1));
    let operations = request.operations().map(|operation| match operation {
        Request::RequestRange(request) => range::keys_visited(request),
        Request::RequestTxn(nested) => keys_visited(nested),
        Request::RequestPut(_) | Request::RequestDeleteRange(_) => Some(0),
    });
    compares.chain(operations).try_fold(0, |total: usize, keys| total.checked_add(keys?))
}

/// The chosen branch. Every compare, at any depth, sees the state before the transaction.
struct Plan<'a> {
    succeeded: bool,
    parts: Vec<Part<'a>>,
}

enum Part<'a> {
    Step(Step<'a>),
    Nested(Plan<'a>),
}

#[derive(Clone, Copy)]
enum Step<'a> {
    Range(&'a pb::RangeRequest),
    Put(&'a pb::PutRequest),
    Delete(&'a pb::DeleteRangeRequest),
}

impl<'a> Plan<'a> {
    fn choose(history: &History, request: &'a TxnRequest) -> Result<Self, Damage> {
        let mut succeeded = true;
        for compare in &request.compare {
            succeeded = succeeded && holds(history, compare)?;
        }
        let branch = if succeeded { &request.success } else { &request.failure };
        let parts = requests(branch).map(|request| {
            Ok(match request {
                Request::RequestRange(request) => Part::Step(Step::Range(request)),
                Request::RequestPut(request) => Part::Step(Step::Put(request)),
                Request::RequestDeleteRange(request) => Part::Step(Step::Delete(request)),
                Request::RequestTxn(nested) => Part::Nested(Self::choose(history, nested)?),
            })
        });
        Ok(Self { succeeded, parts: parts.collect::<Result<_, Damage>>()? })
    }

    fn check_puts(
        &self,
        history: &History,
        leases: &Leases,
    ) -> Result<Vec<&'a pb::PutRequest>, Failure> {
        let mut puts = Vec::new();
        // A delete with no upper bound is the only kind that validation lets precede a put.
        let mut deleted_from: Option<&[u8]> = None;
        self.for_each_step(&mut |step| {
            match step {
                Step::Put(put) => {
                    if write::needs_key(put) && deleted_from.is_some_and(|from| *from <= *put.key) {
                        return Err(Error::KeyNotFound.into());
                    }
                    write::check_key(history, put)?;
                    write::check_lease(leases, put)?;
                    puts.push(put);
                }
                Step::Delete(delete) if Span::new(&[], &delete.range_end).end == End::Open => {
                    deleted_from = deleted_from.into_iter().chain([&*delete.key]).min();
                }
                Step::Delete(_) | Step::Range(_) => {}
            }
            Ok(())
        })?;
        Ok(puts)
    }

    fn check_ranges(&self, history: &History) -> Result<(), Failure> {
        self.for_each_step(&mut |step| match step {
            // Unlike a lone Range, this one is refused for a negative revision, as in etcd.
            Step::Range(range) if range.revision != 0 => {
                Ok(history.check_readable(range.revision)?)
            }
            _ => Ok(()),
        })
    }

    fn for_each_step(
        &self,
        visit: &mut impl FnMut(Step<'a>) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        self.parts.iter().try_for_each(|part| match part {
            Part::Step(step) => visit(*step),
            Part::Nested(plan) => plan.for_each_step(visit),
        })
    }

    fn run(
        &self,
        execute: &mut impl FnMut(Step<'a>) -> Result<Response, Failure>,
    ) -> Result<TxnResponse, Failure> {
        let mut responses = Vec::with_capacity(self.parts.len());
        for part in &self.parts {
            let response = match part {
                Part::Step(step) => execute(*step)?,
                Part::Nested(plan) => Response::ResponseTxn(plan.run(execute)?),
            };
            responses.push(pb::ResponseOp { response: Some(response) });
        }
        // etcd leaves the header of a nested transaction empty.
        Ok(TxnResponse { header: header(0), succeeded: self.succeeded, responses })
    }
}

fn holds(history: &History, compare: &pb::Compare) -> Result<bool, Damage> {
    let span = Span::new(&compare.key, &compare.range_end);
    let mut found = false;
    for record in history.scan(span, history.revision(), Direction::Ascending) {
        let record = record?;
        if !holds_for(compare, record.metadata(), record.value()) {
            return Ok(false);
        }
        found = true;
    }
    // A missing key has zero for each number, and no value to compare.
    Ok(found
        || (compare.target != CompareTarget::Value as i32
            && holds_for(compare, Metadata::default(), &[])))
}

/// As in etcd, an operand of the wrong kind counts as zero or empty, an unknown target as equal,
/// and an unknown operator as true.
fn holds_for(compare: &pb::Compare, metadata: Metadata, value: &[u8]) -> bool {
    use {CompareTarget as Target, TargetUnion as Operand};
    let Metadata { version, create_revision, mod_revision, lease, .. } = metadata;
    let ordering = match (Target::try_from(compare.target), &compare.target_union) {
        (Ok(Target::Version), Some(Operand::Version(other))) => version.cmp(other),
        (Ok(Target::Version), _) => version.cmp(&0),
        (Ok(Target::Create), Some(Operand::CreateRevision(other))) => create_revision.cmp(other),
        (Ok(Target::Create), _) => create_revision.cmp(&0),
        (Ok(Target::Mod), Some(Operand::ModRevision(other))) => mod_revision.cmp(other),
        (Ok(Target::Mod), _) => mod_revision.cmp(&0),
        (Ok(Target::Lease), Some(Operand::Lease(other))) => lease.cmp(other),
        (Ok(Target::Lease), _) => lease.cmp(&0),
        (Ok(Target::Value), Some(Operand::Value(other))) => value.cmp(other),
        (Ok(Target::Value), _) => value.len().cmp(&0),
        (Err(_), _) => Ordering::Equal,
    };
    match CompareResult::try_from(compare.result) {
        Ok(CompareResult::Equal) => ordering.is_eq(),
        Ok(CompareResult::NotEqual) => ordering.is_ne(),
        Ok(CompareResult::Greater) => ordering.is_gt(),
        Ok(CompareResult::Less) => ordering.is_lt(),
        Err(_) => true,
    }
}
