//! What a real member does with datagrams that it should not take.

use std::net::{Ipv4Addr, UdpSocket};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use quorate_admin::detector::Timing;
use quorate_admin::mesh::{self, Entry, Roster, Seal};
use quorate_admin::tls::Token;
use quorate_crds::names::CLUSTER_ID_KEY;
use quorate_e2e::bed::{Bed, LocalBed, NAME};
use quorate_e2e::mesh::Mesh;
use quorate_e2e::wait::until;
use serde_json::json;

/// The first datagram that a member called "guest" would send to `member`.
fn greeting(member: &str, seal: Seal) -> Vec<u8> {
    let address = Some((Ipv4Addr::LOCALHOST, 1).into());
    let entry = |name: &str| Entry { name: name.into(), address, ..Entry::default() };
    let members = vec![entry("guest"), entry(member)];
    let mut guest = mesh::Mesh::new("guest", 1, seal);
    guest.enrol(Roster { timing: Timing::DEFAULT, autodiscovery: false, members }, Duration::ZERO);
    guest.poll(Duration::ZERO);
    guest.outbox.remove(0).bytes
}

#[tokio::test]
async fn malformed_unauthenticated_and_replayed_datagrams_are_dropped_and_counted() -> Result<()> {
    let scenario = async |bed: &LocalBed| {
        let (mesh, before) = Mesh::found(bed, json!({})).await?;
        let folder = bed.folder().resource(NAME);
        let member = folder.read_published()?.context("nothing runs")?.members.remove(0);
        let token: Token = serde_json::from_slice(&std::fs::read(folder.token("detector"))?)?;
        let cluster = std::fs::read_to_string(folder.admin_credentials().join(CLUSTER_ID_KEY))?;
        let seal = Seal {
            cluster: u64::from_str_radix(&cluster, 16)?,
            key: token.shared_key.context("no key")?,
        };

        let genuine = greeting(&member.name, seal.clone());
        let forged = greeting(&member.name, Seal { key: [0; 32], ..seal });
        let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
        let malformed = [&[][..], b"hello", &[1; 5000]];
        for datagram in
            malformed.into_iter().chain([&forged, &forged, &genuine, &genuine].map(|it| &it[..]))
        {
            socket.send_to(datagram, (Ipv4Addr::LOCALHOST, member.ports.peer))?;
        }
        until("the counts", async || {
            let metrics = mesh.metrics(&member.name).await?;
            for (reason, count) in [("malformed", 3), ("unauthenticated", 2), ("replayed", 1)] {
                let line = format!(
                    "quorate_mesh_datagrams_dropped_total{{reason=\"{reason}\"}} {count}\n"
                );
                ensure!(metrics.contains(&line), "no {line} in {metrics}");
            }
            Ok(())
        })
        .await?;
        let members = mesh.get(&member.name, "/v1/members").await?;
        ensure!(members.as_array().map(Vec::len) == Some(3), "{members}");
        ensure!(mesh.ready().await?.members == before.members, "a member was disturbed");
        Ok(())
    };
    LocalBed::open().await?.run(scenario).await
}
