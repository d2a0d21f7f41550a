//! [`Keys`] on the multi-version store: a version is a mod revision, and a write is a Txn.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use quorate_services::kv::pb::compare::{CompareResult, CompareTarget, TargetUnion};
use quorate_services::kv::pb::response_op::Response as OpResponse;
use quorate_services::kv::{self, Command, Query, pb};

use super::conditions::{Conditions, Tags};
use super::keys::{Entry, Keys, List, Page, Written};
use super::problem::Problem;
use crate::session::{Failure, Session};
use crate::{Consistency, KvBackend};

pub(super) struct OrderedKeys<B> {
    pub session: Session<B>,
    /// The latest revision that the client has been shown.
    pub seen: AtomicI64,
}

impl<B: KvBackend> Keys for OrderedKeys<B> {
    async fn get(&self, key: Bytes, consistency: Consistency) -> Result<Option<Entry>, Problem> {
        let request = pb::RangeRequest { key, ..Default::default() };
        Ok(self.range(request, consistency).await?.entries.pop())
    }

    async fn put(
        &self,
        key: Bytes,
        value: Bytes,
        conditions: &Conditions,
    ) -> Result<Written, Problem> {
        let put = pb::PutRequest { key: key.clone(), value, ..Default::default() };
        let outcome = self.write(key, conditions, put.into()).await?;
        let version = outcome.written_at.ok_or(Problem::PreconditionFailed)?;
        Ok(Written { version, created: !outcome.existed })
    }

    async fn delete(&self, key: Bytes, conditions: &Conditions) -> Result<(), Problem> {
        let delete = pb::DeleteRangeRequest { key: key.clone(), ..Default::default() };
        match self.write(key, conditions, delete.into()).await? {
            Outcome { existed: false, .. } => Err(Problem::KeyNotFound),
            Outcome { written_at: None, .. } => Err(Problem::PreconditionFailed),
            Outcome { written_at: Some(_), .. } => Ok(()),
        }
    }

    async fn list(&self, list: &List) -> Result<Page, Problem> {
        let request = pb::RangeRequest {
            key: list.first_key(),
            range_end: kv::prefix_end(&list.prefix).into(),
            limit: list.limit as i64,
            ..Default::default()
        };
        self.range(request, list.consistency).await
    }
}

struct Outcome {
    existed: bool,
    /// `None` if the conditions did not hold.
    written_at: Option<i64>,
}

impl<B: KvBackend> OrderedKeys<B> {
    async fn range(
        &self,
        request: pb::RangeRequest,
        consistency: Consistency,
    ) -> Result<Page, Problem> {
        let read = async |consistency| {
            let range: pb::RangeResponse =
                self.session.read_with(Query::Range(request.clone()), consistency).await?;
            Ok::<_, Problem>((range.header.as_ref().map_or(0, |header| header.revision), range))
        };
        let (mut revision, mut range) = read(consistency).await?;
        if consistency == Consistency::Local && revision < self.seen.load(Relaxed) {
            (revision, range) = read(Consistency::Linearizable).await?;
        }
        self.seen.store(revision, Relaxed);
        let entry =
            |kv: pb::KeyValue| Entry { key: kv.key, value: kv.value, version: kv.mod_revision };
        Ok(Page { entries: range.kvs.into_iter().map(entry).collect(), more: range.more })
    }

    async fn write(
        &self,
        key: Bytes,
        conditions: &Conditions,
        write: pb::RequestOp,
    ) -> Result<Outcome, Problem> {
        let (compare, write_if) = compares(&key, conditions);
        let exists =
            pb::RequestOp::from(pb::RangeRequest { key, count_only: true, ..Default::default() });
        let (writing, refusing) = (vec![exists.clone(), write], vec![exists]);
        let (success, failure) = if write_if { (writing, refusing) } else { (refusing, writing) };
        let command = Command::Txn(pb::TxnRequest { compare, success, failure });
        let txn: pb::TxnResponse = self.session.submit(command).await?;
        let first = txn.responses.first().and_then(|first| first.response.as_ref());
        let (Some(OpResponse::ResponseRange(before)), Some(header)) = (first, txn.header) else {
            return Err(Failure::Refused(kv::Error::WrongKind).into());
        };
        self.seen.store(header.revision, Relaxed);
        let written_at = (txn.succeeded == write_if).then_some(header.revision);
        Ok(Outcome { existed: before.count > 0, written_at })
    }
}

/// Compares, and the outcome of them all which means that the conditions hold. A Txn has no "or",
/// so "is one of these versions" is asked as "differs from each", and must come out false.
fn compares(key: &Bytes, conditions: &Conditions) -> (Vec<pb::Compare>, bool) {
    let compare = |result: CompareResult, revision: i64| pb::Compare {
        key: key.clone(),
        target: CompareTarget::Mod.into(),
        result: result.into(),
        target_union: Some(TargetUnion::ModRevision(revision)),
        ..Default::default()
    };
    let differs = |version: &i64| compare(CompareResult::NotEqual, *version);
    let excluded = conditions.if_none_match.as_ref();
    if let Some(Tags::Versions(wanted)) = &conditions.if_match {
        let allowed = |version: &&i64| !excluded.is_some_and(|tags| tags.contains(**version));
        return (wanted.iter().filter(allowed).map(differs).collect(), false);
    }
    let mut compares = match excluded {
        None => Vec::new(),
        Some(Tags::Any) => vec![compare(CompareResult::Equal, 0)],
        Some(Tags::Versions(versions)) => versions.iter().map(differs).collect(),
    };
    if conditions.if_match.is_some() {
        compares.push(compare(CompareResult::Greater, 0));
    }
    (compares, true)
}

impl From<Failure> for Problem {
    fn from(failure: Failure) -> Self {
        use kv::Error::*;
        match failure {
            Failure::Unavailable(reason) => reason.into(),
            Failure::Refused(RequestTooLarge) => Self::TooLarge,
            Failure::Refused(NoSpace) => Self::StoreFull,
            Failure::Refused(UserEmpty | AuthFailed | NoPasswordUser | InvalidToken) => {
                Self::Unauthenticated
            }
            Failure::Refused(PermissionDenied) => Self::Forbidden,
            Failure::Refused(other) => Self::Internal(other.to_string()),
        }
    }
}
