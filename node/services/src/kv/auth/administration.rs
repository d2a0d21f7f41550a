//! Changing and listing users and roles.

use super::{Auth, Grant, ROOT, User};
use crate::kv::Error;
use crate::kv::pb::{self, PermissionType};
use crate::kv::span::Span;

type Outcome = Result<(), Error>;

impl Auth {
    pub fn enable(&mut self) -> Outcome {
        let root = self.users.get(ROOT).ok_or(Error::RootUserMissing)?;
        if !root.roles.contains(ROOT) {
            return Err(Error::RootRoleMissing);
        }
        self.switch.enabled = true;
        Ok(())
    }

    pub fn disable(&mut self) -> Outcome {
        if std::mem::take(&mut self.switch.enabled) {
            self.tokens = Default::default();
            self.switch.revision += 1;
        }
        Ok(())
    }

    pub fn add_user(&mut self, request: &pb::UserAddRequest) -> Outcome {
        if request.name.is_empty() {
            return Err(Error::UserEmpty);
        }
        if self.users.get(&request.name).is_some() {
            return Err(Error::UserExists);
        }
        let has_password = !request.options.is_some_and(|options| options.no_password);
        let password_hash = has_password.then(|| request.hashed_password.clone());
        self.switch.revision += 1;
        let (password_revision, roles) = (self.switch.revision, Default::default());
        self.users.insert(request.name.clone(), User { password_hash, password_revision, roles });
        Ok(())
    }

    pub fn delete_user(&mut self, name: &String) -> Outcome {
        self.protect_root(name == ROOT)?;
        self.users.remove(name).ok_or(Error::UserNotFound)?;
        self.log_out(name);
        self.switch.revision += 1;
        Ok(())
    }

    pub fn change_password(&mut self, request: &pb::UserChangePasswordRequest) -> Outcome {
        let revision = self.switch.revision + 1;
        self.edit_user(&request.name, |user| {
            user.password_revision = revision;
            user.password_hash
                .iter_mut()
                .for_each(|hash| hash.clone_from(&request.hashed_password));
            Ok(true)
        })?;
        self.log_out(&request.name);
        Ok(())
    }

    pub fn grant_role(&mut self, request: &pb::UserGrantRoleRequest) -> Outcome {
        let exists = request.role == ROOT || self.roles.get(&request.role).is_some();
        self.edit_user(&request.user, |user| match exists {
            true => Ok(user.roles.insert(request.role.clone())),
            false => Err(Error::RoleNotFound),
        })
    }

    pub fn revoke_role(&mut self, request: &pb::UserRevokeRoleRequest) -> Outcome {
        self.protect_root(request.name == ROOT && request.role == ROOT)?;
        self.edit_user(&request.name, |user| {
            user.roles.remove(&request.role).then_some(true).ok_or(Error::RoleNotGranted)
        })
    }

    pub fn add_role(&mut self, name: &str) -> Outcome {
        if name.is_empty() {
            return Err(Error::RoleEmpty);
        }
        if self.roles.get(name).is_some() {
            return Err(Error::RoleExists);
        }
        self.roles.insert(name.into(), Vec::new());
        self.switch.revision += 1;
        Ok(())
    }

    pub fn delete_role(&mut self, name: &String) -> Outcome {
        self.protect_root(name == ROOT)?;
        self.roles.remove(name).ok_or(Error::RoleNotFound)?;
        for (holder, user) in
            self.users.clone().iter().filter(|(_, user)| user.roles.contains(name))
        {
            let mut user = user.clone();
            user.roles.remove(name);
            self.users.insert(holder.clone(), user);
        }
        self.switch.revision += 1;
        Ok(())
    }

    pub fn grant_permission(&mut self, request: &pb::RoleGrantPermissionRequest) -> Outcome {
        let pb::Permission { perm_type: kind, key, range_end } =
            request.perm.clone().ok_or(Error::PermissionNotGiven)?;
        let is_known = PermissionType::try_from(kind).is_ok();
        if !is_known || key.is_empty() || Span::new(&key, &range_end).is_empty() {
            return Err(Error::InvalidAuthManagement);
        }
        self.edit_role(&request.name, |grants| {
            match grants.iter_mut().find(|it| it.key == key && it.range_end == range_end) {
                Some(grant) => grant.kind = kind,
                None => grants.push(Grant { key, range_end, kind }),
            }
            grants.sort_by(|a, b| a.key.cmp(&b.key));
            Ok(())
        })
    }

    pub fn revoke_permission(&mut self, request: &pb::RoleRevokePermissionRequest) -> Outcome {
        self.edit_role(&request.role, |grants| {
            let is_it = |it: &Grant| it.key == request.key && it.range_end == request.range_end;
            grants.remove(grants.iter().position(is_it).ok_or(Error::PermissionNotGranted)?);
            Ok(())
        })
    }

    pub fn status(&self) -> pb::AuthStatusResponse {
        let (enabled, auth_revision) = (self.switch.enabled, self.switch.revision);
        pb::AuthStatusResponse { header: None, enabled, auth_revision }
    }

    pub fn user(&self, name: &str) -> Result<pb::RolesResponse, Error> {
        let user = self.users.get(name).ok_or(Error::UserNotFound)?;
        Ok(pb::RolesResponse { header: None, roles: user.roles.iter().cloned().collect() })
    }

    pub fn role(&self, name: &str) -> Result<pb::RoleGetResponse, Error> {
        let grants = self.roles.get(name).ok_or(Error::RoleNotFound)?.clone();
        let permission =
            |Grant { key, range_end, kind }| pb::Permission { perm_type: kind, key, range_end };
        Ok(pb::RoleGetResponse { header: None, perm: grants.into_iter().map(permission).collect() })
    }

    pub fn list_users(&self) -> pb::UserListResponse {
        pb::UserListResponse { header: None, users: self.users.keys().cloned().collect() }
    }

    pub fn list_roles(&self) -> pb::RolesResponse {
        pb::RolesResponse { header: None, roles: self.roles.keys().cloned().collect() }
    }

    /// Nobody could administer the store without it.
    fn protect_root(&self, is_root: bool) -> Outcome {
        if is_root && self.switch.enabled { Err(Error::InvalidAuthManagement) } else { Ok(()) }
    }

    /// `edit` says whether it changed anything.
    fn edit_user(
        &mut self,
        name: &str,
        edit: impl FnOnce(&mut User) -> Result<bool, Error>,
    ) -> Outcome {
        let mut user = self.users.get(name).ok_or(Error::UserNotFound)?.clone();
        self.switch.revision += u64::from(edit(&mut user)?);
        self.users.insert(name.into(), user);
        Ok(())
    }

    fn edit_role(&mut self, name: &str, edit: impl FnOnce(&mut Vec<Grant>) -> Outcome) -> Outcome {
        let mut grants = self.roles.get(name).ok_or(Error::RoleNotFound)?.clone();
        edit(&mut grants)?;
        self.roles.insert(name.into(), grants);
        self.switch.revision += 1;
        Ok(())
    }

    fn log_out(&mut self, name: &str) {
        for (hash, _) in self.tokens.clone().iter().filter(|(_, holder)| *holder == name) {
            self.tokens.remove(hash);
        }
    }
}
