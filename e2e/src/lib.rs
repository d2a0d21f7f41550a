//! What the end-to-end tests and the benchmark stand on. `docs/testing.md` says what runs where.

pub mod bed;
pub mod bft;
pub mod chaos;
pub mod etcd;
pub mod gateway;
pub mod http1;
pub mod mesh;
pub mod mishap;
pub mod nodes;
pub mod s3;
pub mod scenarios;
pub mod service;
pub mod store;
pub mod subject;
pub mod suites;
pub mod tools;
pub mod wait;
