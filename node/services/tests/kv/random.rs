//! Seeded requests that use every option, some of them invalid.

use bytes::Bytes;
use fastrand::Rng;
use quorate_services::kv::pb::compare::TargetUnion;
use quorate_services::kv::{Command, pb};

#[derive(Debug)]
pub enum Request {
    Range(pb::RangeRequest),
    Command(Command),
}

pub struct Requests {
    pub rng: Rng,
    pub keys: usize,
    /// The store's current revision, which requests stay near.
    pub revision: i64,
}

impl Requests {
    pub fn generate(&mut self) -> Request {
        Request::Command(match self.rng.u8(..100) {
            0..30 => return Request::Range(self.range()),
            30..65 => Command::Put(self.put()),
            65..72 => Command::DeleteRange(self.delete()),
            72..99 => Command::Txn(self.txn(2)),
            _ => Command::Compact(pb::CompactionRequest {
                revision: self.revision(),
                physical: self.rng.bool(),
            }),
        })
    }

    pub fn one_in(&mut self, n: u32) -> bool {
        self.rng.u32(..n) == 0
    }

    /// Keys that share long prefixes, extend one another and hold the extreme bytes.
    pub fn key(&mut self) -> Bytes {
        if self.one_in(150) {
            return Bytes::new();
        }
        let n = self.rng.usize(..self.keys);
        let stem: &[u8] = [&b"a"[..], b"/registry/pods/default/", b"\xff\xff", b"\0"][n % 4];
        let ending: &[u8] = [&b""[..], b"\0"][n / 4 % 2];
        [stem, (n / 8).to_string().as_bytes(), ending].concat().into()
    }

    pub fn range_end(&mut self, single_in_ten: u8) -> Bytes {
        if self.rng.u8(..10) < single_in_ten {
            Bytes::new()
        } else if self.one_in(3) {
            Bytes::from_static(b"\0")
        } else {
            self.key()
        }
    }

    fn value(&mut self) -> Bytes {
        ["", "x", "y", "yy"][self.rng.usize(..4)].into()
    }

    fn revision(&mut self) -> i64 {
        if self.one_in(15) { self.rng.i64(-2..2) } else { self.revision - self.rng.i64(-2..30) }
    }

    fn revision_or_zero(&mut self, one_in: u32) -> i64 {
        if self.one_in(one_in) { self.revision() } else { 0 }
    }

    /// One of an enumeration's values, or rarely one that it lacks.
    fn variant(&mut self, variants: i32) -> i32 {
        if self.one_in(100) { variants } else { self.rng.i32(0..variants) }
    }

    fn range(&mut self) -> pb::RangeRequest {
        pb::RangeRequest {
            key: self.key(),
            range_end: self.range_end(3),
            limit: self.rng.i64(-1..5),
            revision: self.revision_or_zero(3),
            sort_order: self.variant(3),
            sort_target: if self.rng.bool() { 0 } else { self.variant(5) },
            serializable: self.rng.bool(),
            keys_only: self.one_in(4),
            count_only: self.one_in(8),
            min_mod_revision: self.revision_or_zero(10),
            max_mod_revision: self.revision_or_zero(10),
            min_create_revision: self.revision_or_zero(10),
            max_create_revision: self.revision_or_zero(10),
        }
    }

    fn put(&mut self) -> pb::PutRequest {
        pb::PutRequest {
            key: self.key(),
            value: self.value(),
            lease: if self.one_in(8) { self.rng.i64(1..=3) } else { 0 },
            prev_kv: self.rng.bool(),
            ignore_value: self.one_in(12),
            ignore_lease: self.one_in(12),
        }
    }

    fn delete(&mut self) -> pb::DeleteRangeRequest {
        let (key, range_end) = (self.key(), self.range_end(9));
        pb::DeleteRangeRequest { key, range_end, prev_kv: self.rng.bool() }
    }

    fn compare(&mut self) -> pb::Compare {
        let target = self.variant(5);
        let target_union = match if self.one_in(10) { self.variant(5) } else { target } {
            0 => Some(TargetUnion::Version(self.rng.i64(0..3))),
            1 => Some(TargetUnion::CreateRevision(self.revision_or_zero(2))),
            2 => Some(TargetUnion::ModRevision(self.revision_or_zero(2))),
            3 => Some(TargetUnion::Value(self.value())),
            4 => Some(TargetUnion::Lease(self.rng.i64(0..2))),
            _ => None,
        };
        let (key, range_end) = (self.key(), self.range_end(7));
        pb::Compare { result: self.variant(4), target, key, target_union, range_end }
    }

    fn txn(&mut self, depth: u32) -> pb::TxnRequest {
        let compare = (0..self.rng.u8(..3)).map(|_| self.compare()).collect();
        let mut branch = || (0..self.rng.u8(..4)).map(|_| self.operation(depth)).collect();
        pb::TxnRequest { compare, success: branch(), failure: branch() }
    }

    fn operation(&mut self, depth: u32) -> pb::RequestOp {
        match self.rng.u8(..200) {
            0 => pb::RequestOp::default(),
            1..30 if depth > 0 => self.txn(depth - 1).into(),
            30..60 => self.delete().into(),
            60..120 => self.put().into(),
            _ => self.range().into(),
        }
    }
}
