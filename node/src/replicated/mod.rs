//! A member that holds replicated state, or a gateway with its copy in memory alone: the threads,
//! sockets and files around a [`quorate_replica::Replica`].
//!
//! One task, the `work_loop`, owns the replica. The servers, `peers` and the `disk` threads reach
//! it through the inputs of a shared `Node`, and `lifecycle` takes the process from start to end.

mod backend;
mod disk;
mod lifecycle;
mod metrics;
mod node;
mod orders;
mod peers;
mod transfer;
mod whole_state;
mod work_loop;

pub use lifecycle::live;
