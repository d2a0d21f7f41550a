//! What the plain HTTP API needs of a store.

use bytes::Bytes;
pub(super) use quorate_services::keys::{Entry, Page};

use super::conditions::Conditions;
use super::problem::Problem;
use crate::Consistency;

/// Each write tests its conditions and takes effect in one atomic step.
pub(crate) trait Keys: Sync {
    fn get(
        &self,
        key: Bytes,
        consistency: Consistency,
    ) -> impl Future<Output = Result<Option<Entry>, Problem>> + Send;

    fn put(
        &self,
        key: Bytes,
        value: Bytes,
        conditions: &Conditions,
    ) -> impl Future<Output = Result<Written, Problem>> + Send;

    /// A missing key is [`Problem::KeyNotFound`], whatever the conditions (RFC 9110, 13.2.1).
    fn delete(
        &self,
        key: Bytes,
        conditions: &Conditions,
    ) -> impl Future<Output = Result<(), Problem>> + Send;

    fn list(&self, list: &List) -> impl Future<Output = Result<Page, Problem>> + Send;
}

pub(crate) struct Written {
    pub version: i64,
    pub created: bool,
}

pub(crate) struct List {
    pub prefix: Bytes,
    pub after: Option<Bytes>,
    pub limit: usize,
    pub consistency: Consistency,
}

impl List {
    pub fn first_key(&self) -> Bytes {
        // With no `after`, this is the lowest key that there can be.
        let successor = Bytes::from([self.after.as_deref().unwrap_or_default(), &[0]].concat());
        successor.max(self.prefix.clone())
    }
}
