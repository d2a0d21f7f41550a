//! Users, roles and tokens. Rights are checked where a request takes its place in the order, so one
//! that is revoked is gone from that point on, on every member.

mod administration;
mod authorize;
mod rights;

use std::collections::BTreeSet;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

pub(super) use self::rights::Access;
use super::clock::{Clock, STEP_MILLIS, Timers};
use super::{Caller, Error, pb};
use crate::table::Table;

/// The name of both the user that must exist and the role that may do anything.
const ROOT: &str = "root";
const EXPIRIES_PER_TICK_MAX: usize = 2048;

/// Only the hash of a token is ever logged or stored.
pub type TokenHash = [u8; 32];

#[derive(Clone, Default)]
pub(super) struct Auth {
    pub switch: Switch,
    pub users: Table<String, User>,
    pub roles: Table<String, Vec<Grant>>,
    /// Each with its user's name.
    pub tokens: Timers<TokenHash, String>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Switch {
    pub enabled: bool,
    pub revision: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct User {
    /// `None` for a user who is known only by certificate.
    password_hash: Option<String>,
    /// Logins from before this revision are void.
    password_revision: u64,
    roles: BTreeSet<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Grant {
    key: Bytes,
    range_end: Bytes,
    kind: i32,
}

impl Default for Switch {
    fn default() -> Self {
        Self { enabled: false, revision: 1 }
    }
}

impl Auth {
    /// What a password must be checked against.
    pub fn credential(&self, name: &str) -> Result<pb::Credential, Error> {
        if !self.switch.enabled {
            return Err(Error::AuthNotEnabled);
        }
        let user = self.users.get(name).ok_or(Error::AuthFailed)?;
        let password_hash = user.password_hash.clone().ok_or(Error::NoPasswordUser)?;
        Ok(pb::Credential { header: None, password_hash })
    }

    pub fn log_in(
        &mut self,
        login: &pb::Login,
        idle_millis: u64,
        clock: &mut Clock,
    ) -> Result<(), Error> {
        if self.credential(&login.name)?.password_hash != login.password_hash {
            return Err(Error::AuthFailed);
        }
        let hash = login.token_hash[..].try_into().map_err(|_| Error::Malformed)?;
        self.tokens.set(hash, login.name.clone(), lifetime(idle_millis), clock);
        Ok(())
    }

    pub fn renew_token(&mut self, caller: &Caller, idle_millis: u64, clock: &mut Clock) {
        if let Caller::Token(hash) = caller
            && let Some(name) = self.tokens.get(hash).map(|token| token.value.clone())
        {
            self.tokens.set(*hash, name, lifetime(idle_millis), clock);
        }
    }

    pub fn expire_tokens(&mut self, tick: &pb::Tick) {
        self.tokens.tick(tick, EXPIRIES_PER_TICK_MAX);
    }
}

/// The surplus is what lets a token in constant use be renewed only now and then.
fn lifetime(idle_millis: u64) -> u64 {
    idle_millis + idle_millis / 4 + STEP_MILLIS
}
