//! What comes out of the store.

use std::fmt;

use super::{Error, Store, pb};
use crate::StateMachine;

pub type Reply = Result<Response, Error>;

/// The whole state at one moment.
#[derive(Clone)]
pub struct Frozen {
    pub header: Option<pb::ResponseHeader>,
    pub store: Box<Store>,
}

macro_rules! responses {
    ($($name:ident($message:ty),)+) => {
        /// Of each header, the store fills in only the revision.
        #[derive(Clone, Debug, PartialEq)]
        pub enum Response {
            $($name($message),)+
        }

        impl Response {
            pub fn header_mut(&mut self) -> &mut pb::ResponseHeader {
                match self {
                    $(Self::$name(message) => message.header.get_or_insert_default(),)+
                }
            }
        }

        $(impl From<$message> for Response {
            fn from(message: $message) -> Self {
                Self::$name(message)
            }
        }

        impl TryFrom<Response> for $message {
            type Error = Error;

            fn try_from(response: Response) -> Result<Self, Error> {
                match response {
                    Response::$name(message) => Ok(message),
                    _ => Err(Error::WrongKind),
                }
            }
        })+
    };
}

responses! {
    Range(pb::RangeResponse),
    Put(pb::PutResponse),
    DeleteRange(pb::DeleteRangeResponse),
    Txn(pb::TxnResponse),
    Ack(pb::Ack),
    Lease(pb::LeaseResponse),
    Renewed(pb::Renewed),
    TimeToLive(pb::LeaseTimeToLiveResponse),
    Leases(pb::LeaseLeasesResponse),
    Alarms(pb::AlarmResponse),
    Hash(pb::HashResponse),
    Snapshot(Frozen),
    AuthStatus(pb::AuthStatusResponse),
    Credential(pb::Credential),
    Users(pb::UserListResponse),
    Roles(pb::RolesResponse),
    Role(pb::RoleGetResponse),
}

impl From<()> for Response {
    fn from((): ()) -> Self {
        Self::Ack(pb::Ack::default())
    }
}

impl PartialEq for Frozen {
    fn eq(&self, other: &Self) -> bool {
        self.store.digest() == other.store.digest()
    }
}

impl fmt::Debug for Frozen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Frozen({})", self.store.digest())
    }
}

pub(super) fn header(revision: i64) -> Option<pb::ResponseHeader> {
    Some(pb::ResponseHeader { revision, ..Default::default() })
}
