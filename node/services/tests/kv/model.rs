//! The store against a model that keeps a whole copy of the keys for every revision.

use std::collections::BTreeMap;

use bytes::Bytes;
use quorate_services::kv::pb::compare::TargetUnion;
use quorate_services::kv::pb::request_op::Request as Op;
use quorate_services::kv::pb::response_op::Response as OpResponse;
use quorate_services::kv::{Command, Error, Query, Reply, Response, Store, pb};
use quorate_services::{ScrubDepth, StateMachine};

use crate::random::{Request, Requests};
use crate::support::StoreExt;

type Keys = BTreeMap<Bytes, pb::KeyValue>;

struct Model {
    /// Indexed by revision. While a command runs, the last one may be its own.
    revisions: Vec<Keys>,
    compacted: i64,
}

fn header(revision: i64) -> Option<pb::ResponseHeader> {
    Some(pb::ResponseHeader { revision, ..Default::default() })
}

fn select(keys: &Keys, key: &Bytes, end: &Bytes) -> Vec<pb::KeyValue> {
    let inside = |kv: &&pb::KeyValue| match &end[..] {
        [] => kv.key == key,
        [0] => kv.key >= key,
        _ => kv.key >= key && kv.key < end,
    };
    keys.values().filter(inside).cloned().collect()
}

fn holds(keys: &Keys, compare: &pb::Compare) -> bool {
    let mut kvs = select(keys, &compare.key, &compare.range_end);
    if kvs.is_empty() && compare.target == 3 {
        return false;
    } else if kvs.is_empty() {
        kvs.push(pb::KeyValue::default());
    }
    let (number, value) = match (compare.target, compare.target_union.clone()) {
        (0, Some(TargetUnion::Version(n)))
        | (1, Some(TargetUnion::CreateRevision(n)))
        | (2, Some(TargetUnion::ModRevision(n)))
        | (4, Some(TargetUnion::Lease(n))) => (n, Bytes::new()),
        (3, Some(TargetUnion::Value(value))) => (0, value),
        _ => (0, Bytes::new()),
    };
    kvs.iter().all(|kv| {
        let numbers = [kv.version, kv.create_revision, kv.mod_revision, 0, kv.lease, 0];
        let order = match compare.target {
            3 => kv.value.cmp(&value),
            target => numbers[target as usize].cmp(&number),
        };
        [order.is_eq(), order.is_gt(), order.is_lt(), order.is_ne(), true][compare.result as usize]
    })
}

impl Model {
    fn revision(&self) -> i64 {
        self.revisions.len() as i64 - 1
    }

    fn now(&self) -> &Keys {
        self.revisions.last().unwrap()
    }

    fn writable(&mut self, revision: i64) -> &mut Keys {
        if self.revision() < revision {
            self.revisions.push(self.now().clone());
        }
        self.revisions.last_mut().unwrap()
    }

    fn at(&self, revision: i64) -> Result<&Keys, Error> {
        if revision < self.compacted {
            return Err(Error::Compacted);
        }
        self.revisions.get(revision.max(0) as usize).ok_or(Error::FutureRevision)
    }

    fn range(&self, r: &pb::RangeRequest) -> Result<pb::RangeResponse, Error> {
        let keys = if r.revision > 0 { self.at(r.revision)? } else { self.now() };
        let mut kvs = select(keys, &r.key, &r.range_end);
        let count = kvs.len() as i64;
        let bounds =
            [r.min_mod_revision, r.max_mod_revision, r.min_create_revision, r.max_create_revision];
        let limit = if r.limit > 0 { r.limit as usize } else { kvs.len() };
        if r.sort_order == 0 && bounds == [0; 4] {
            kvs.truncate(limit + 1);
        }
        kvs.retain(|kv| !r.count_only && kv.mod_revision >= bounds[0]);
        kvs.retain(|kv| bounds[1] == 0 || kv.mod_revision <= bounds[1]);
        kvs.retain(|kv| kv.create_revision >= bounds[2]);
        kvs.retain(|kv| bounds[3] == 0 || kv.create_revision <= bounds[3]);
        let rank = |kv: &pb::KeyValue| match r.sort_target {
            0 => (0, kv.key.clone()),
            4 => (0, kv.value.clone()),
            n => ([kv.version, kv.create_revision, kv.mod_revision][n as usize - 1], Bytes::new()),
        };
        match r.sort_order {
            2 => kvs.sort_by_key(|kv| std::cmp::Reverse(rank(kv))),
            _ => kvs.sort_by_key(rank),
        }
        let more = kvs.len() > limit;
        kvs.truncate(limit);
        kvs.iter_mut().filter(|_| r.keys_only).for_each(|kv| kv.value.clear());
        Ok(pb::RangeResponse { header: header(self.revision()), kvs, more, count })
    }

    fn put(&mut self, r: &pb::PutRequest, revision: i64) -> Result<pb::PutResponse, Error> {
        let old = self.now().get(&r.key).cloned();
        if r.lease != 0 {
            return Err(Error::LeaseNotFound);
        } else if old.is_none() && (r.ignore_value || r.ignore_lease) {
            return Err(Error::KeyNotFound);
        }
        let fresh =
            pb::KeyValue { key: r.key.clone(), create_revision: revision, ..Default::default() };
        let kv = self.writable(revision).entry(r.key.clone()).or_insert(fresh);
        (kv.mod_revision, kv.version) = (revision, kv.version + 1);
        if !r.ignore_value {
            kv.value = r.value.clone();
        }
        Ok(pb::PutResponse { header: header(revision), prev_kv: old.filter(|_| r.prev_kv) })
    }

    fn delete(&mut self, r: &pb::DeleteRangeRequest, revision: i64) -> pb::DeleteRangeResponse {
        let mut prev_kvs = select(self.now(), &r.key, &r.range_end);
        for kv in &prev_kvs {
            self.writable(revision).remove(&kv.key);
        }
        let deleted = prev_kvs.len() as i64;
        prev_kvs.retain(|_| r.prev_kv);
        pb::DeleteRangeResponse { header: header(self.revision()), deleted, prev_kvs }
    }

    fn txn(&mut self, r: &pb::TxnRequest, revision: i64) -> Result<pb::TxnResponse, Error> {
        let before = &self.revisions[revision as usize - 1];
        let succeeded = r.compare.iter().all(|compare| holds(before, compare));
        let mut responses = Vec::new();
        for op in if succeeded { &r.success } else { &r.failure } {
            let response = match op.request.as_ref().unwrap() {
                Op::RequestRange(r) if r.revision >= revision => return Err(Error::FutureRevision),
                Op::RequestRange(r) if r.revision != 0 && r.revision < self.compacted => {
                    return Err(Error::Compacted);
                }
                Op::RequestRange(r) => OpResponse::ResponseRange(self.range(r)?),
                Op::RequestPut(r) => OpResponse::ResponsePut(self.put(r, revision)?),
                Op::RequestDeleteRange(r) => {
                    OpResponse::ResponseDeleteRange(self.delete(r, revision))
                }
                Op::RequestTxn(r) => OpResponse::ResponseTxn(self.txn(r, revision)?),
            };
            responses.push(pb::ResponseOp { response: Some(response) });
        }
        Ok(pb::TxnResponse { header: header(0), succeeded, responses })
    }

    fn apply(&mut self, command: &Command) -> Reply {
        command.validate()?;
        let next = self.revision() + 1;
        let mut response = match command {
            Command::Put(r) => Response::Put(self.put(r, next)?),
            Command::DeleteRange(r) => Response::DeleteRange(self.delete(r, next)),
            Command::Txn(r) => Response::Txn(
                self.txn(r, next).inspect_err(|_| self.revisions.truncate(next as usize))?,
            ),
            Command::Compact(r) | Command::Expire(r) => {
                self.at(r.revision)?;
                if std::mem::replace(&mut self.compacted, r.revision) == r.revision {
                    return Err(Error::Compacted);
                }
                Response::Ack(pb::Ack::default())
            }
            other => unreachable!("{other:?} is not generated"),
        };
        response.header_mut().revision = self.revision();
        Ok(response)
    }
}

fn run(seed: u64, keys: usize) {
    let mut requests = Requests { rng: fastrand::Rng::with_seed(seed), keys, revision: 1 };
    let mut model = Model { revisions: vec![Keys::new(); 2], compacted: -1 };
    let mut store = Store::default();
    // Takes the same commands, but goes through a snapshot now and then.
    let mut twin = Store::default();
    let mut frozen = Vec::new();
    for step in 0..3000 {
        requests.revision = model.revision();
        match requests.generate() {
            Request::Range(r) => {
                let expected = Query::Range(r.clone()).validate().and_then(|()| model.range(&r));
                assert_eq!(store.range(r.clone()), expected, "seed {seed}, step {step}: {r:?}");
                assert_eq!(twin.range(r), expected);
            }
            Request::Command(command) => {
                let (digest, expected) = (store.digest(), model.apply(&command));
                let reply = store.run(command.clone());
                // Which of several reasons refuses a Txn is settled by comparing with etcd.
                if matches!(command, Command::Txn(_)) && expected.is_err() {
                    assert!(reply.is_err(), "seed {seed}, step {step}: {command:?}");
                } else {
                    assert_eq!(reply, expected, "seed {seed}, step {step}: {command:?}");
                }
                assert!(reply.is_ok() || store.digest() == digest, "a refusal changed the state");
                assert!(model.revision() == requests.revision || store.digest() != digest);
                assert_eq!(twin.run(command), reply);
                assert_eq!((twin.digest(), twin.usage()), (store.digest(), store.usage()));
                assert_eq!(store.usage().keys, model.now().len() as u64);
            }
        }
        if requests.rng.u8(..100) == 0 {
            twin = twin.restored();
            frozen.push((store.clone(), store.digest()));
        }
    }
    for (clone, digest) in frozen {
        clone.scrub(ScrubDepth::Digest, &mut || ()).unwrap();
        assert_eq!(clone.restored().digest(), digest, "a later write reached a clone");
    }
}

#[test]
fn agrees_with_the_model() {
    for seed in 0..30 {
        run(seed, [3, 24, 600][seed as usize % 3]);
    }
}
