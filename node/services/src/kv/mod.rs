//! The multi-version key-value store, with the semantics of etcd 3.5.

pub mod pb;
