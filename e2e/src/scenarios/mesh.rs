//! What a mesh reports, and what the manager does about it.

use anyhow::{Context, Result, ensure};
use quorate_admin::Fault;
use quorate_crds::{Cause, Status};
use quorate_harness::faults::{Faults, Signal};
use serde_json::json;

use crate::bed::{Bed, NAME, expect_event, manifest_of};
use crate::mesh::{KIND, Mesh};
use crate::wait::{stays, until};

pub async fn a_mesh_reports_a_killed_and_a_frozen_member(bed: &impl Bed) -> Result<()> {
    let (mesh, status) = Mesh::found(bed, json!({})).await?;
    ensure!(status.condition(Status::CONSISTENT).is_none() && status.quota.is_none(), "{status:?}");
    let [viewer, killed, frozen] = &status.members[..] else { anyhow::bail!("{status:?}") };
    let events = mesh.follow(&viewer.name, None).await?;

    mesh.faults.signal(&[&killed.name], Signal::SIGKILL).await?;
    let restart = events.expect(json!({"type": "Restarted", "name": killed.name})).await?;
    mesh.renewed(killed).await?;

    mesh.faults.signal(&[&frozen.name], Signal::SIGSTOP).await?;
    let suspicion = json!({"type": "Suspected", "name": frozen.name, "node": frozen.node});
    events.expect(suspicion.clone()).await?;
    expect_event(bed, "MemberSuspected", &frozen.name).await?;
    expect_event(bed, "MemberRestarted", "its process hangs").await?;
    let status = mesh.renewed(frozen).await?;
    expect_event(bed, "MemberRestored", &frozen.name).await?;
    let history: Vec<_> = status.history.iter().map(|it| (&it.member, it.failures)).collect();
    ensure!(history == [(&killed.name, 1), (&frozen.name, 1)], "{history:?}");
    ensure!(status.members[0].incarnation == viewer.incarnation, "a bystander was restarted");

    let members = mesh.get(&viewer.name, "/v1/members").await?;
    let states: Vec<_> =
        members.as_array().context("not a list")?.iter().map(|it| &it["state"]).collect();
    ensure!(states == ["Alive"; 3] && members[1]["failures"] == 1, "{members}");
    mesh.follow(&viewer.name, Some(&restart.id)).await?.expect(suspicion).await?;
    mesh.follow(&killed.name, Some(&restart.id)).await?.expect(json!({"type": "Reset"})).await?;
    Ok(())
}

pub async fn a_mesh_replaces_a_stuck_loop_but_nobody_for_a_network_fault(
    bed: &impl Bed,
) -> Result<()> {
    let (mesh, status) = Mesh::found(bed, json!({"faultInjection": true})).await?;
    let [viewer, victim, _] = &status.members[..] else { anyhow::bail!("{status:?}") };
    mesh.inject(&victim.name, Fault::Mute).await?;
    mesh.suspected(&victim.name, Cause::Network).await?;
    let series = format!(
        "quorate_mesh_suspected{{member=\"{}\",member_node=\"{}\"",
        victim.name,
        victim.node.as_deref().unwrap_or_default()
    );
    ensure!(mesh.metrics(&viewer.name).await?.contains(&series), "the metrics lack {series}");
    stays("the member is left alone", async || {
        ensure!(mesh.member(&victim.name).await?.incarnation == victim.incarnation, "it restarted");
        Ok(())
    })
    .await?;
    mesh.inject(&victim.name, Fault::Clear).await?;
    ensure!(mesh.ready().await?.members == status.members, "somebody was restarted");
    ensure!(!mesh.metrics(&viewer.name).await?.contains(&series), "the metrics still accuse it");

    mesh.inject(&victim.name, Fault::Freeze).await?;
    expect_event(bed, "MemberRestarted", "its process hangs").await?;
    mesh.renewed(victim).await.map(drop)
}

pub async fn a_mesh_is_resized_retimed_and_rolled_with_no_suspicion(bed: &impl Bed) -> Result<()> {
    let (mesh, status) = Mesh::found(bed, json!({"replicas": 2})).await?;
    let viewer = &status.members[0];
    let events = mesh.follow(&viewer.name, None).await?;
    let slow = json!({"replicas": 8, "period": "1s", "tolerance": "1.5s"});
    for (spec, size, timeout) in [(slow, 8, 2500..4000), (json!({"replicas": 3}), 3, 1200..2000)] {
        bed.apply_as(KIND, spec).await?;
        ensure!(mesh.ready().await?.members.len() == size, "the status has another size");
        until("the list and the time-outs to follow", async || {
            let members = mesh.get(&viewer.name, "/v1/members").await?;
            ensure!(members.as_array().map(Vec::len) == Some(size), "{members}");
            let links = mesh.get(&viewer.name, "/v1/links").await?;
            let mut own =
                links.as_array().into_iter().flatten().filter(|it| it["to"] == viewer.name);
            ensure!(
                own.all(|it| it["timeoutMs"].as_u64().is_some_and(|ms| timeout.contains(&ms))),
                "{links}"
            );
            Ok(())
        })
        .await?;
    }
    let evicted = mesh.member(&status.members[1].name).await?;
    mesh.faults.terminate(&evicted.name).await?;
    events.expect(json!({"type": "Left", "name": evicted.name})).await?;
    ensure!(mesh.renewed(&evicted).await?.members[0] == *viewer, "a bystander was restarted");
    ensure!(events.alarms().is_empty(), "{:?}", events.alarms());

    bed.apply_as(KIND, json!({"replicas": 3, "clientSecurity": "TLS"})).await?;
    let status = mesh.renewed(viewer).await?;
    let told = bed.events().await?;
    ensure!(status.history.is_empty() && !told.contains("Suspected"), "{status:?}\n{told}");
    Ok(())
}

pub async fn a_mesh_that_cannot_work_is_refused_by_field(bed: &impl Bed) -> Result<()> {
    let specs = [
        ("spec.replicas", json!({"replicas": 1001})),
        ("spec.nodeSelector", json!({"placement": "EveryNode", "nodeSelector": {"a": "b"}})),
        ("spec.replicas", json!({"placement": "EveryNode", "replicas": 3})),
        ("spec.hostNetwork", json!({"hostNetwork": true})),
        ("spec.period", json!({"period": "often"})),
        ("spec.period", json!({"period": "61s"})),
        ("spec.ackTimeout", json!({"period": "50ms"})),
        ("spec.tolerance", json!({"tolerance": "500ms"})),
        ("spec.tolerance", json!({"period": "5s", "ackTimeout": "1s", "tolerance": "4.9s"})),
        ("spec.storage", json!({"storage": {"size": "1Gi"}})),
    ];
    for (field, spec) in specs {
        let manifest = manifest_of(KIND, NAME, spec);
        let refusal = bed.refusal(&manifest).await.with_context(|| manifest.to_string())?;
        ensure!(refusal.contains(field), "the refusal does not name {field}: {refusal}");
    }
    Ok(())
}
