//! Short ways to say common requests.

use bytes::Bytes;
use quorate_services::kv::{Command, Error, Query, Reply, Response, Store, pb};
use quorate_services::{RULES_VERSION, Settings, StateMachine};

pub fn bytes(text: &str) -> Bytes {
    Bytes::copy_from_slice(text.as_bytes())
}

pub fn configured(quota_bytes: u64, history_seconds: Option<u64>) -> Store {
    let mut store = Store::default();
    store.configure(Settings {
        rules_version: RULES_VERSION,
        quota_bytes,
        history_seconds,
        token_seconds: 300,
    });
    store
}

pub fn put(key: &str, value: &str) -> pb::PutRequest {
    pb::PutRequest { key: bytes(key), value: bytes(value), ..Default::default() }
}

pub fn delete(key: &str, range_end: &str) -> pb::DeleteRangeRequest {
    pb::DeleteRangeRequest { key: bytes(key), range_end: bytes(range_end), prev_kv: false }
}

pub fn range(key: &str, range_end: &str) -> pb::RangeRequest {
    pb::RangeRequest { key: bytes(key), range_end: bytes(range_end), ..Default::default() }
}

pub fn txn(compare: Vec<pb::Compare>, success: Vec<pb::RequestOp>) -> pb::TxnRequest {
    pb::TxnRequest { compare, success, failure: Vec::new() }
}

pub trait StoreExt {
    fn run(&mut self, command: Command) -> Reply;
    fn range(&self, request: pb::RangeRequest) -> Result<pb::RangeResponse, Error>;
    fn revision(&self) -> i64;
    /// A copy made through a snapshot.
    fn restored(&self) -> Store;

    fn put(&mut self, key: &str, value: &str) {
        self.run(Command::Put(put(key, value))).unwrap();
    }

    fn delete(&mut self, key: &str, range_end: &str) {
        self.run(Command::DeleteRange(delete(key, range_end))).unwrap();
    }

    fn txn(&mut self, request: pb::TxnRequest) -> Result<pb::TxnResponse, Error> {
        let Response::Txn(response) = self.run(Command::Txn(request))? else { panic!("not a Txn") };
        Ok(response)
    }

    fn compact(&mut self, revision: i64) -> Result<(), Error> {
        self.run(Command::Compact(pb::CompactionRequest { revision, physical: false })).map(drop)
    }

    fn value_at(&self, key: &str, revision: i64) -> Result<Option<Bytes>, Error> {
        let mut response = self.range(pb::RangeRequest { revision, ..range(key, "") })?;
        Ok(response.kvs.pop().map(|kv| kv.value))
    }
}

impl StoreExt for Store {
    fn run(&mut self, command: Command) -> Reply {
        self.apply(&command.encode()).unwrap()
    }

    fn range(&self, request: pb::RangeRequest) -> Result<pb::RangeResponse, Error> {
        match self.read(&Query::Range(request).into()).unwrap()? {
            Response::Range(response) => Ok(response),
            other => panic!("{other:?}"),
        }
    }

    fn revision(&self) -> i64 {
        self.usage().revision as i64
    }

    fn restored(&self) -> Store {
        let copy = Store::restore(self.snapshot().map(Result::unwrap)).unwrap();
        assert_eq!((copy.digest(), copy.usage()), (self.digest(), self.usage()));
        copy
    }
}
