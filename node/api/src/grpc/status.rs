//! etcd's status code and text for each failure.

use quorate_services::kv::Error;
use tonic::{Code, Status};

use crate::Unavailable;

pub(super) fn refused(error: Error) -> Status {
    let code = match error {
        Error::EmptyKey
        | Error::KeyNotFound
        | Error::ValueProvided
        | Error::LeaseProvided
        | Error::TooManyOps
        | Error::DuplicateKey
        | Error::InvalidSortOption
        | Error::RequestTooLarge => Code::InvalidArgument,
        Error::LeaseNotFound => Code::NotFound,
        Error::Compacted | Error::FutureRevision => Code::OutOfRange,
        Error::NoSpace => Code::ResourceExhausted,
        Error::Malformed | Error::WriteInQuery => Code::Internal,
    };
    Status::new(code, error.to_string())
}

pub(super) fn unavailable(reason: Unavailable) -> Status {
    match reason {
        Unavailable::NotServing => no_leader(),
        Unavailable::Overloaded => Status::resource_exhausted("etcdserver: too many requests"),
        Unavailable::TimedOut => Status::unavailable("etcdserver: request timed out"),
        Unavailable::Stopped => Status::unavailable("etcdserver: server stopped"),
    }
}

pub(super) fn no_leader() -> Status {
    Status::unavailable("etcdserver: no leader")
}
