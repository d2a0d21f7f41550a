//! What goes into the store.

use std::sync::Arc;

use bytes::{Buf, BufMut, Bytes};
use prost::Message;

use super::pb::request_op::Request;
use super::{Error, TokenHash, lease, pb, validate};

/// Who asks. Unless it is confined, that matters only while authentication is on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Caller {
    #[default]
    Anonymous,
    /// A member vouches for the name, having seen it in a certificate.
    Named(Arc<str>),
    Token(TokenHash),
    /// A member saw a token of this user, which was valid at this revision of the users and roles.
    /// It outlasts the token, but not the password.
    LoggedIn(Arc<str>, u64),
    /// Its certificate opens the keys with this prefix, and nothing else.
    Confined(Arc<str>),
}

// An encoded command may open with its caller, under these tags.
const NAMED: u8 = 0xf0;
const TOKEN: u8 = 0xf1;
const LOGGED_IN: u8 = 0xf2;
const CONFINED: u8 = 0xf3;

/// Logs hold the tags, so a number is never reused.
macro_rules! commands {
    ($($(#[$doc:meta])* $tag:literal $name:ident($request:ident),)+) => {
        #[derive(Clone, Debug, PartialEq)]
        pub enum Command {
            $($(#[$doc])* $name(pb::$request),)+
        }

        impl Command {
            /// The bytes that the log holds and `apply` takes: the caller, a tag, and the request.
            pub fn encode_for(&self, caller: &Caller) -> Bytes {
                match self {
                    $(Self::$name(request) => encode(caller, $tag, request),)+
                }
            }

            fn decode_request(tag: u8, request: &[u8]) -> Option<Self> {
                match tag {
                    $($tag => Message::decode(request).map(Self::$name).ok(),)+
                    _ => None,
                }
            }
        }
    };
}

commands! {
    1 Put(PutRequest),
    2 DeleteRange(DeleteRangeRequest),
    3 Txn(TxnRequest),
    4 Compact(CompactionRequest),
    /// The store's own upkeep: compacts unless that was already done, and frees more memory.
    5 Expire(CompactionRequest),
    6 Tick(Tick),
    /// The id must not be zero.
    7 LeaseGrant(LeaseGrantRequest),
    8 LeaseRevoke(LeaseId),
    9 Renew(Renewals),
    10 Alarm(AlarmRequest),
    11 AuthEnable(Empty),
    12 AuthDisable(Empty),
    13 Login(Login),
    /// The caller's own.
    14 RenewToken(Empty),
    /// Here and in a change of password, only the hash is given.
    15 UserAdd(UserAddRequest),
    16 UserDelete(Name),
    17 UserChangePassword(UserChangePasswordRequest),
    18 UserGrantRole(UserGrantRoleRequest),
    19 UserRevokeRole(UserRevokeRoleRequest),
    20 RoleAdd(Name),
    21 RoleDelete(RoleName),
    22 RoleGrantPermission(RoleGrantPermissionRequest),
    23 RoleRevokePermission(RoleRevokePermissionRequest),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Query {
    Range(pb::RangeRequest),
    /// Must be [read-only](pb::TxnRequest::is_read_only).
    Txn(pb::TxnRequest),
    /// Anybody may ask, and gets only a header.
    Revision,
    /// The same, for root alone.
    RequireRoot,
    TimeToLive(pb::LeaseTimeToLiveRequest),
    Leases,
    Alarms(pb::AlarmType),
    Hash,
    HashKeys(i64),
    Snapshot,
    AuthStatus,
    /// For the member that checks a password, never for a client.
    Credential(String),
    User(String),
    Users,
    Role(String),
    Roles,
}

/// A query, and who asks it.
#[derive(Clone, Debug)]
pub struct Question {
    pub caller: Caller,
    pub query: Query,
}

impl Caller {
    pub fn is_confined(&self) -> bool {
        matches!(self, Self::Confined(_))
    }
}

impl From<Query> for Question {
    fn from(query: Query) -> Self {
        Self { caller: Caller::Anonymous, query }
    }
}

fn encode(caller: &Caller, tag: u8, request: &impl Message) -> Bytes {
    let mut bytes = Vec::with_capacity(40 + request.encoded_len());
    match caller {
        Caller::Anonymous => {}
        Caller::Named(name) => put_name(&mut bytes, NAMED, name),
        Caller::Confined(prefix) => put_name(&mut bytes, CONFINED, prefix),
        Caller::LoggedIn(name, revision) => {
            put_name(&mut bytes, LOGGED_IN, name);
            bytes.put_u64_le(*revision);
        }
        Caller::Token(hash) => {
            bytes.put_u8(TOKEN);
            bytes.put_slice(hash);
        }
    }
    bytes.put_u8(tag);
    request.encode(&mut bytes).expect("a Vec grows as needed");
    bytes.into()
}

fn put_name(bytes: &mut Vec<u8>, tag: u8, name: &str) {
    bytes.put_u8(tag);
    bytes.put_u32_le(name.len() as u32);
    bytes.put_slice(name.as_bytes());
}

fn take_name(bytes: &mut &[u8]) -> Option<Arc<str>> {
    let length = bytes.try_get_u32_le().ok()? as usize;
    Some(str::from_utf8(bytes.split_off(..length)?).ok()?.into())
}

impl Command {
    pub fn encode(&self) -> Bytes {
        self.encode_for(&Caller::Anonymous)
    }

    pub fn decode(mut bytes: &[u8]) -> Option<(Caller, Self)> {
        let caller = match bytes.try_get_u8().ok()? {
            NAMED => Caller::Named(take_name(&mut bytes)?),
            CONFINED => Caller::Confined(take_name(&mut bytes)?),
            LOGGED_IN => Caller::LoggedIn(take_name(&mut bytes)?, bytes.try_get_u64_le().ok()?),
            TOKEN => Caller::Token(bytes.split_off(..size_of::<TokenHash>())?.try_into().ok()?),
            tag => return Some((Caller::Anonymous, Self::decode_request(tag, bytes)?)),
        };
        Some((caller, Self::decode_request(bytes.try_get_u8().ok()?, bytes)?))
    }

    /// A tick has no caller, so its tag comes first.
    pub(super) fn is_tick(encoded: &[u8]) -> bool {
        encoded.first() == Some(&6)
    }

    /// The checks that need no state. `apply` repeats them; an API makes them first, to keep a
    /// hopeless request out of the log.
    pub fn validate(&self) -> Result<(), Error> {
        match self {
            Self::Put(request) => validate::put(request).and(validate::size(request)),
            Self::DeleteRange(request) => validate::key(&request.key).and(validate::size(request)),
            Self::Txn(request) => validate::txn(request).and(validate::size(request)),
            Self::LeaseGrant(request) if request.ttl > lease::SECONDS_MAX => {
                Err(Error::LeaseTooLong)
            }
            Self::LeaseGrant(request) if request.id == 0 => Err(Error::LeaseNotFound),
            _ => Ok(()),
        }
    }
}

impl Query {
    /// The checks that need no state. `read` repeats them.
    pub fn validate(&self) -> Result<(), Error> {
        match self {
            Self::Range(request) => validate::range(request),
            Self::Txn(request) if request.is_read_only() => validate::txn(request),
            Self::Txn(_) => Err(Error::WriteInQuery),
            _ => Ok(()),
        }
    }
}

impl pb::TxnRequest {
    /// The operations of both branches, without those of nested transactions.
    pub fn operations(&self) -> impl Iterator<Item = &Request> {
        requests(&self.success).chain(requests(&self.failure))
    }

    /// Whether no branch writes, at any depth.
    pub fn is_read_only(&self) -> bool {
        self.operations().all(|operation| match operation {
            Request::RequestRange(_) => true,
            Request::RequestTxn(nested) => nested.is_read_only(),
            Request::RequestPut(_) | Request::RequestDeleteRange(_) => false,
        })
    }
}

pub(super) fn requests(branch: &[pb::RequestOp]) -> impl Iterator<Item = &Request> {
    branch.iter().filter_map(|operation| operation.request.as_ref())
}
