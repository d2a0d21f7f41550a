//! What stands in for etcd, in the tests that hold it to etcd's behaviour.

use anyhow::Result;
use quorate_admin::Fault;
use serde_json::Value;

use crate::bed::{Bed, LocalBed, STORE_KIND};
use crate::bft;
use crate::store::{Roll, Store};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    PaxosStore,
    /// One backup lies from start to end, and repair is paused.
    BftWithLiar,
}

impl Subject {
    pub fn kind(self) -> &'static str {
        match self {
            Self::PaxosStore => STORE_KIND,
            Self::BftWithLiar => bft::KIND,
        }
    }

    /// Runs the test on a new one, and then checks that any liar really lied.
    pub async fn run(
        self,
        mut spec: Value,
        test: impl AsyncFnOnce(&Store<'_, LocalBed>, &Roll) -> Result<()>,
    ) -> Result<()> {
        let scenario = async |bed: &LocalBed| {
            if self == Self::PaxosStore {
                let (store, roll) = Store::found(bed, spec).await?;
                return test(&store, &roll).await;
            }
            spec["paused"] = true.into();
            let (cluster, roll) = bft::found(bed, spec).await?;
            let liar = roll.followers()[0];
            cluster.inject(liar, Fault::Lie).await?;
            test(&cluster, &roll).await?;
            bft::expect_caught(&cluster, bft::GATEWAYS[0], liar).await
        };
        LocalBed::open().await?.run(scenario).await
    }
}
