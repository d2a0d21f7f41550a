//! From each command and query to the code that gives it its meaning.

use super::error::Failure;
use super::pb::AlarmType;
use super::{Caller, Command, Error, Frozen, Query, Question, Response, Store, range, txn, write};

/// How much a write sweeps: a few changes, so that sweeping outruns writing.
const WRITE_SWEEP_EFFORT: u64 = 4 << 10;
/// How much a compaction sweeps at once: some milliseconds' worth.
const COMPACTION_SWEEP_EFFORT: u64 = 8 << 20;

impl Store {
    pub(super) fn run(&mut self, command: &[u8]) -> Result<Response, Failure> {
        let (caller, command) = Command::decode(command).ok_or(Error::Malformed)?;
        command.validate()?;
        self.authorize_command(&caller, &command)?;
        let bytes_before = self.history.bytes();
        let mut response = self.execute(&caller, &command)?;
        let effort = match command {
            Command::Compact(_) | Command::Expire(_) => COMPACTION_SWEEP_EFFORT,
            _ => WRITE_SWEEP_EFFORT,
        };
        self.history.sweep(self.key_quota(), bytes_before, effort)?;
        response.header_mut().revision = self.history.revision();
        Ok(response)
    }

    fn execute(&mut self, caller: &Caller, command: &Command) -> Result<Response, Failure> {
        use Command::*;
        match command {
            Put(_) | DeleteRange(_) | Txn(_) | Compact(_) | LeaseGrant(_) | LeaseRevoke(_)
                if self.has_alarm(AlarmType::Corrupt) =>
            {
                return Err(Error::Corrupt.into());
            }
            UserAdd(_) | RoleAdd(_) | RoleGrantPermission(_) => self.check_room_for_row()?,
            _ => {}
        }
        let (room, token_millis) = (self.room_for_puts(), self.token_millis());
        let Self { history, leases, auth, clock, .. } = self;
        let next_revision = history.revision() + 1;
        Ok(match command {
            Put(request) => {
                write::check_lease(leases, request)?;
                write::check_key(history, request)?;
                write::check_space(history, &[request], room)?;
                write::put(history, request, next_revision)?.into()
            }
            DeleteRange(request) => write::delete_range(history, request, next_revision)?.into(),
            Txn(request) => txn::apply(history, leases, request, room)?.into(),
            Expire(request) if request.revision <= history.marks().compacted => ().into(),
            Compact(request) | Expire(request) => history.compact(request.revision)?.into(),
            Tick(tick) => {
                if clock.advance(tick) {
                    auth.expire_tokens(tick);
                    self.expire_leases(tick)?;
                }
                ().into()
            }
            LeaseGrant(request) => self.grant(request)?.into(),
            LeaseRevoke(lease) => self.revoke(lease.id)?.into(),
            Renew(request) => self.renew(request).into(),
            Alarm(request) => self.change_alarm(request)?.into(),
            AuthEnable(_) => auth.enable()?.into(),
            AuthDisable(_) => auth.disable()?.into(),
            Login(login) => auth.log_in(login, token_millis, clock)?.into(),
            RenewToken(_) => {
                auth.renew_token(caller, token_millis, clock);
                ().into()
            }
            UserAdd(request) => auth.add_user(request)?.into(),
            UserDelete(user) => auth.delete_user(&user.name)?.into(),
            UserChangePassword(request) => auth.change_password(request)?.into(),
            UserGrantRole(request) => auth.grant_role(request)?.into(),
            UserRevokeRole(request) => auth.revoke_role(request)?.into(),
            RoleAdd(role) => auth.add_role(&role.name)?.into(),
            RoleDelete(request) => auth.delete_role(&request.role)?.into(),
            RoleGrantPermission(request) => auth.grant_permission(request)?.into(),
            RoleRevokePermission(request) => auth.revoke_permission(request)?.into(),
        })
    }

    pub(super) fn answer(
        &self,
        Question { caller, query }: &Question,
    ) -> Result<Response, Failure> {
        query.validate()?;
        self.authorize_query(caller, query)?;
        let mut response: Response = match query {
            Query::Range(request) => range::range(&self.history, request)?.into(),
            Query::Txn(request) => txn::read(&self.history, request)?.into(),
            Query::Revision | Query::RequireRoot => ().into(),
            Query::TimeToLive(request) => self.time_to_live(request)?.into(),
            Query::Leases => self.list_leases().into(),
            Query::Alarms(wanted) => self.list_alarms(*wanted).into(),
            Query::Hash => self.hash().into(),
            Query::HashKeys(revision) => self.hash_keys(*revision)?.into(),
            Query::Snapshot => Frozen { header: None, store: self.clone().into() }.into(),
            Query::AuthStatus => self.auth.status().into(),
            Query::Credential(name) => self.auth.credential(name)?.into(),
            Query::User(name) => self.auth.user(name)?.into(),
            Query::Users => self.auth.list_users().into(),
            Query::Role(name) => self.auth.role(name)?.into(),
            Query::Roles => self.auth.list_roles().into(),
        };
        response.header_mut().revision = self.history.revision();
        Ok(response)
    }
}
