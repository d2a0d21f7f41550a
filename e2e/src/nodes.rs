//! The nodes of the kind cluster, for scenarios that have it to themselves.

use anyhow::{Context, Result, ensure};
use quorate_harness::faults::output_of;
use tokio::process::Command;

use crate::bed::KindBed;
use crate::wait::until;

const CUT_TABLE: &str = "quorate_cut";

pub struct Node<'a> {
    pub bed: &'a KindBed,
    pub name: String,
}

impl<'a> Node<'a> {
    /// A worker whose loss takes neither the operator nor DNS with it.
    pub async fn spare(bed: &'a KindBed) -> Result<Self> {
        let pods = bed.list("pods --all-namespaces").await?;
        let is_needed = |node: &str| {
            pods.iter().filter(|pod| pod["spec"]["nodeName"] == node).any(|pod| {
                ["ReplicaSet", "Node"]
                    .iter()
                    .any(|it| pod["metadata"]["ownerReferences"][0]["kind"] == *it)
            })
        };
        let nodes = bed.list("nodes").await?;
        let mut names = nodes.iter().filter_map(|node| node["metadata"]["name"].as_str());
        Ok(Self {
            bed,
            name: names.find(|name| !is_needed(name)).context("no node is spare")?.into(),
        })
    }

    /// As if its power were cut.
    pub async fn kill(&self) -> Result<()> {
        docker(&["kill", &self.name]).await
    }

    pub async fn start(&self) -> Result<()> {
        docker(&["start", &self.name]).await?;
        self.becomes_ready(true).await
    }

    pub async fn becomes_ready(&self, is_ready: bool) -> Result<()> {
        let status = r#"jsonpath={.status.conditions[?(@.type=="Ready")].status}"#;
        until("the node's condition to change", async || {
            let status = self.bed.kubectl(&format!("get node {} -o {status}", self.name)).await?;
            ensure!((status == "True") == is_ready, "Ready is {status}");
            Ok(())
        })
        .await
    }

    /// Drops the UDP datagrams that reach this node from one address for another.
    pub async fn cut(&self, from: &str, to: &str) -> Result<()> {
        let rules = format!(
            "add table ip {CUT_TABLE}; \
             add chain ip {CUT_TABLE} early {{ type filter hook prerouting priority raw; }}; \
             add rule ip {CUT_TABLE} early ip saddr {from} ip daddr {to} meta l4proto udp drop"
        );
        docker(&["exec", &self.name, "nft", &rules]).await
    }

    pub async fn mend(&self) -> Result<()> {
        docker(&["exec", &self.name, "nft", "delete", "table", "ip", CUT_TABLE]).await
    }
}

async fn docker(words: &[&str]) -> Result<()> {
    Ok(output_of(Command::new("docker").args(words)).await.map(drop)?)
}
