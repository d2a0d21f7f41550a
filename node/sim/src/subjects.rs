//! What a world needs to know of the service that it runs: an ordered store, or a per-key one.

use std::collections::BTreeMap;

use bytes::Bytes;
use quorate_admin::{Incarnation, Witness};
use quorate_harness::history::kv as calls;
use quorate_harness::history::{Call, Reply, Value};
use quorate_replica::per_key::{PerKeyReplica, Registers};
use quorate_replica::{Ordered, Participant};
use quorate_services::StateMachine;
use quorate_services::keys::{self, Conditions, Tags};
use quorate_services::kv::{self, Store};

use crate::clients::Ticket;
use crate::protocols::Orderer;

pub type ReplyOf<P> = <<P as Simulated>::State as StateMachine>::Reply;
/// The version that each value was written as, where a client has been told.
pub type Versions = BTreeMap<Value, i64>;

pub enum Request<S: StateMachine> {
    Read(S::Query),
    Write(Bytes),
}

pub trait Simulated: Sized + 'static {
    type State: StateMachine;
    type Replica: Participant<Ticket, State = Self::State>;
    const IS_BYZANTINE: bool = false;
    const IS_ORDERED: bool;

    fn request(key: Bytes, call: Call, versions: &Versions) -> Request<Self::State>;

    /// `None` if it had no effect, and tells nothing that a history can hold.
    fn reply(call: Call, reply: ReplyOf<Self>, versions: &mut Versions) -> Option<Reply>;

    /// Only an ordered store has leases and watches.
    fn store(_: &Self::Replica) -> Option<&Store> {
        None
    }

    fn store_reply(_: ReplyOf<Self>) -> Option<kv::Reply> {
        None
    }

    fn tombstones(_: &Self::Replica) -> u64 {
        0
    }

    fn admit_gateway(_: &mut Self::Replica, _: Incarnation) {}

    fn witness(_: &Self::Replica) -> Witness {
        Witness::default()
    }
}

impl<P: Orderer> Simulated for P {
    type State = Store;
    type Replica = Ordered<P, Store, (), Ticket>;
    const IS_BYZANTINE: bool = P::MAY_LIE;
    const IS_ORDERED: bool = true;

    fn request(key: Bytes, call: Call, _: &Versions) -> Request<Store> {
        match calls::request(key, call) {
            calls::Request::Read(query) => Request::Read(query.into()),
            calls::Request::Write(command) => Request::Write(command.encode()),
        }
    }

    fn reply(_: Call, reply: kv::Reply, _: &mut Versions) -> Option<Reply> {
        Some(calls::reply(&reply.expect("clients send only valid requests")))
    }

    fn store(member: &Self::Replica) -> Option<&Store> {
        Some(member.replica.machine())
    }

    fn store_reply(reply: kv::Reply) -> Option<kv::Reply> {
        Some(reply)
    }

    fn admit_gateway(member: &mut Self::Replica, gateway: Incarnation) {
        member.replica.run(|protocol, _| protocol.welcome(gateway));
    }

    fn witness(member: &Self::Replica) -> Witness {
        member.replica.protocol().testify()
    }
}

pub struct PerKey;

impl Simulated for PerKey {
    type State = Registers;
    type Replica = PerKeyReplica<Ticket>;
    const IS_ORDERED: bool = false;

    fn request(key: Bytes, call: Call, versions: &Versions) -> Request<Registers> {
        let mut conditions = Conditions::default();
        match call {
            Call::Get => return Request::Read(keys::Query::Get(key)),
            Call::CompareAndSwap { expected: None, .. } => {
                conditions.if_none_match = Some(Tags::Any)
            }
            Call::CompareAndSwap { expected: Some(value), .. } => {
                conditions.if_match =
                    Some(Tags::Versions(Vec::from_iter(versions.get(&value).copied())))
            }
            Call::Put(_) | Call::Delete => {}
        }
        let value = call.written().map(calls::encode);
        Request::Write(keys::Command { key, value, conditions }.encode())
    }

    fn reply(call: Call, reply: keys::Reply, versions: &mut Versions) -> Option<Reply> {
        match reply {
            keys::Reply::Written { version, .. } => {
                versions.extend(call.written().zip(Some(version)));
                Some(Reply::Written)
            }
            keys::Reply::Deleted => Some(Reply::Written),
            keys::Reply::Missing => Some(Reply::Written),
            keys::Reply::Unmet => None,
            keys::Reply::Found(page) => {
                Some(Reply::Found(page.entries.first().map(|entry| calls::decode(&entry.value))))
            }
            other => panic!("clients send only valid requests, and got {other:?}"),
        }
    }

    fn tombstones(replica: &Self::Replica) -> u64 {
        replica.machine().tombstones()
    }
}
