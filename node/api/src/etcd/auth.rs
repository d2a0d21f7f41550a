//! The Auth service.

use base64::prelude::{BASE64_STANDARD, Engine};
use quorate_services::kv::{Command, Query, pb};
use tonic::Status;

use crate::KvBackend;
use crate::login::PASSWORD_BYTES_MAX;
use crate::session::{Failure, Session};

/// Methods whose request goes to the store as it is.
macro_rules! commands {
    ($($method:ident: $command:ident($request:ident),)+) => {$(
        pub(super) async fn $method(
            session: Session<impl KvBackend>,
            request: pb::$request,
        ) -> Result<pb::Ack, Failure> {
            session.submit(Command::$command(request)).await
        }
    )+};
}

commands! {
    enable: AuthEnable(Empty),
    disable: AuthDisable(Empty),
    delete_user: UserDelete(Name),
    grant_role: UserGrantRole(UserGrantRoleRequest),
    revoke_role: UserRevokeRole(UserRevokeRoleRequest),
    add_role: RoleAdd(Name),
    delete_role: RoleDelete(RoleName),
    grant_permission: RoleGrantPermission(RoleGrantPermissionRequest),
    revoke_permission: RoleRevokePermission(RoleRevokePermissionRequest),
}

pub(super) async fn status(
    session: Session<impl KvBackend>,
    _: pb::Empty,
) -> Result<pb::AuthStatusResponse, Failure> {
    session.read(Query::AuthStatus).await
}

pub(super) async fn user(
    session: Session<impl KvBackend>,
    user: pb::Name,
) -> Result<pb::RolesResponse, Failure> {
    session.read(Query::User(user.name)).await
}

pub(super) async fn users(
    session: Session<impl KvBackend>,
    _: pb::Empty,
) -> Result<pb::UserListResponse, Failure> {
    session.read(Query::Users).await
}

pub(super) async fn role(
    session: Session<impl KvBackend>,
    request: pb::RoleName,
) -> Result<pb::RoleGetResponse, Failure> {
    session.read(Query::Role(request.role)).await
}

pub(super) async fn roles(
    session: Session<impl KvBackend>,
    _: pb::Empty,
) -> Result<pb::RolesResponse, Failure> {
    session.read(Query::Roles).await
}

pub(super) async fn authenticate(
    session: Session<impl KvBackend>,
    request: pb::AuthenticateRequest,
) -> Result<pb::AuthenticateResponse, Failure> {
    session.log_in(request.name, request.password).await
}

pub(super) async fn add_user(
    session: Session<impl KvBackend>,
    mut request: pb::UserAddRequest,
) -> Result<pb::Ack, Status> {
    let password = std::mem::take(&mut request.password);
    if !request.options.is_some_and(|options| options.no_password) {
        request.hashed_password = hash(&session, password).await?;
    }
    Ok(session.submit(Command::UserAdd(request)).await?)
}

/// With no password, the client may give a bcrypt hash instead, as base64.
pub(super) async fn change_password(
    session: Session<impl KvBackend>,
    mut request: pb::UserChangePasswordRequest,
) -> Result<pb::Ack, Status> {
    request.hashed_password = match std::mem::take(&mut request.password) {
        password if password.is_empty() => {
            let decoded = BASE64_STANDARD.decode(&request.hashed_password).ok();
            let text = decoded.and_then(|hash| String::from_utf8(hash).ok());
            text.ok_or_else(|| Status::invalid_argument("hashedPassword is not a hash in base64"))?
        }
        password => hash(&session, password).await?,
    };
    Ok(session.submit(Command::UserChangePassword(request)).await?)
}

async fn hash(session: &Session<impl KvBackend>, password: String) -> Result<String, Status> {
    if password.len() > PASSWORD_BYTES_MAX {
        let message = format!("a password has at most {PASSWORD_BYTES_MAX} bytes");
        return Err(Status::invalid_argument(message));
    }
    Ok(session.shared().logins.hash(password).await?)
}
