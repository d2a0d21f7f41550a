//! What one caller may do.

use super::{Auth, Grant, ROOT, User};
use crate::kv::pb::PermissionType;
use crate::kv::span::{End, Span, prefix_end};
use crate::kv::{Caller, Error};

#[derive(Clone, Copy, PartialEq)]
pub(in crate::kv) enum Access {
    Read,
    Write,
}

pub(in crate::kv) enum Rights<'a> {
    /// Authentication is off.
    Anything,
    Prefix(&'a str),
    Of {
        name: &'a str,
        user: &'a User,
        auth: &'a Auth,
    },
}

impl Auth {
    pub fn rights<'a>(&'a self, caller: &'a Caller) -> Result<Rights<'a>, Error> {
        let name: &str = match caller {
            Caller::Confined(prefix) => return Ok(Rights::Prefix(prefix)),
            _ if !self.switch.enabled => return Ok(Rights::Anything),
            Caller::Anonymous => return Err(Error::UserEmpty),
            Caller::Named(name) => name,
            Caller::LoggedIn(name, revision) => {
                let user = self.users.get(&**name).filter(|it| it.password_revision <= *revision);
                user.map(|_| name).ok_or(Error::InvalidToken)?
            }
            Caller::Token(hash) => &self.tokens.get(hash).ok_or(Error::InvalidToken)?.value,
        };
        let user = self.users.get(name).ok_or(Error::PermissionDenied)?;
        Ok(Rights::Of { name, user, auth: self })
    }
}

impl<'a> Rights<'a> {
    pub fn user(&self) -> Option<&'a str> {
        match self {
            Self::Anything | Self::Prefix(_) => None,
            Self::Of { name, .. } => Some(name),
        }
    }

    pub fn has_role(&self, role: &str) -> bool {
        match self {
            Self::Anything => true,
            Self::Prefix(_) => false,
            Self::Of { user, .. } => user.roles.contains(role),
        }
    }

    pub fn is_root(&self) -> bool {
        self.has_role(ROOT)
    }

    /// The grants of all the user's roles may cover the range between them.
    pub fn check(&self, access: Access, key: &[u8], range_end: &[u8]) -> Result<(), Error> {
        let wanted = Span::new(key, range_end);
        let (user, auth) = match self {
            Self::Prefix(prefix) => {
                let end = prefix_end(prefix.as_bytes());
                return allow(covers(vec![Span::new(prefix.as_bytes(), &end)], wanted));
            }
            Self::Of { user, auth, .. } if !self.is_root() => (user, auth),
            Self::Of { .. } | Self::Anything => return Ok(()),
        };
        let grants = user.roles.iter().filter_map(|role| auth.roles.get(role)).flatten();
        let granted = grants.filter(|grant| grant.allows(access)).map(Grant::span);
        allow(covers(granted.collect(), wanted))
    }
}

pub(super) fn allow(is_allowed: bool) -> Result<(), Error> {
    if is_allowed { Ok(()) } else { Err(Error::PermissionDenied) }
}

impl Grant {
    fn allows(&self, access: Access) -> bool {
        let alone =
            if access == Access::Read { PermissionType::Read } else { PermissionType::Write };
        self.kind == alone as i32 || self.kind == PermissionType::Readwrite as i32
    }

    fn span(&self) -> Span<'_> {
        Span::new(&self.key, &self.range_end)
    }
}

fn covers(mut granted: Vec<Span>, wanted: Span) -> bool {
    if wanted.end == End::Single {
        return granted.iter().any(|span| span.contains(wanted.start));
    }
    granted.sort_by_key(|span| span.start);
    // The lowest key that is not yet known to be covered.
    let mut frontier = wanted.start.to_vec();
    for span in granted {
        if span.contains(&frontier) {
            match span.end {
                End::Open => return true,
                End::Single => frontier.push(0),
                End::Before(end) => frontier = end.into(),
            }
            if !wanted.contains(&frontier) {
                return true;
            }
        }
    }
    false
}
