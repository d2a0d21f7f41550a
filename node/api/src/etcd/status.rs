//! etcd's status code and text for each failure.

use quorate_services::kv::Error;
use tonic::{Code, Status};

use crate::Unavailable;
use crate::session::Failure;

fn code_of(error: Error) -> Code {
    match error {
        Error::EmptyKey
        | Error::KeyNotFound
        | Error::ValueProvided
        | Error::LeaseProvided
        | Error::TooManyOps
        | Error::DuplicateKey
        | Error::InvalidSortOption
        | Error::RequestTooLarge
        | Error::AuthFailed
        | Error::InvalidAuthManagement
        | Error::UserEmpty
        | Error::RoleEmpty
        | Error::PermissionNotGiven => Code::InvalidArgument,
        Error::LeaseExists
        | Error::AuthNotEnabled
        | Error::RootUserMissing
        | Error::RootRoleMissing
        | Error::UserExists
        | Error::UserNotFound
        | Error::RoleExists
        | Error::RoleNotFound
        | Error::RoleNotGranted
        | Error::PermissionNotGranted => Code::FailedPrecondition,
        Error::LeaseNotFound => Code::NotFound,
        Error::Compacted | Error::FutureRevision | Error::LeaseTooLong => Code::OutOfRange,
        Error::NoSpace => Code::ResourceExhausted,
        Error::Corrupt => Code::DataLoss,
        Error::InvalidToken => Code::Unauthenticated,
        Error::PermissionDenied => Code::PermissionDenied,
        Error::NoPasswordUser => Code::Unknown,
        Error::Malformed | Error::WriteInQuery | Error::WrongKind => Code::Internal,
    }
}

impl From<Failure> for Status {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Refused(error) => Self::new(code_of(error), error.to_string()),
            Failure::Unavailable(reason) => reason.into(),
        }
    }
}

impl From<Unavailable> for Status {
    fn from(reason: Unavailable) -> Self {
        match reason {
            Unavailable::NotServing => Self::unavailable("etcdserver: no leader"),
            Unavailable::Overloaded => Self::resource_exhausted("etcdserver: too many requests"),
            Unavailable::TimedOut => Self::unavailable("etcdserver: request timed out"),
            Unavailable::Stopped => Self::unavailable("etcdserver: server stopped"),
        }
    }
}
