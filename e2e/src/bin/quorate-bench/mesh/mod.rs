//! A mesh beside Serf, and beside Kubernetes' own watch on its nodes.

mod detectors;
mod serf;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use quorate_admin::detector::Timing;
use quorate_e2e::bed::{Bed, KindBed};
use quorate_e2e::mesh::Mesh;
use quorate_e2e::nodes::Node;
use quorate_e2e::wait::until;
use serde_json::json;
use tokio::process::Child;
use tokio::time::sleep;

use crate::Effort;
use crate::contender::mebibytes;
use crate::failover::Spinners;
use crate::table::{Goal, Samples, Table, compare};
use detectors::Detectors;
use serf::Serf;

const SIZES: [usize; 2] = [10, 50];
/// In spells. The full one covers a whole round of Serf's state exchange at ten members.
const REST_SPELLS: u32 = 10;
/// For the talk about who has joined to die down.
const SETTLING_SPELLS: u32 = 3;
const SATURATION_SPELLS: u32 = 3;

trait Gossips {
    fn processes(&mut self) -> &mut [Child];

    /// For each member, when it announced each failure.
    fn verdicts(&self) -> Vec<Vec<Instant>>;
}

struct Figures {
    bytes_each_second: f64,
    resident: f64,
    proportional: f64,
    false_verdicts: f64,
    detection: f64,
}

pub async fn measure_beside_serf(effort: Effort) -> Result<Table> {
    let title =
        "Each member's traffic and memory, and the time until every survivor knows of a kill.";
    let mut table = Table::new(title, &["", "Serf", "Quorate", "ratio", "target"]);
    for size in SIZES {
        let [mut serf, mut ours, mut frugal] = [Vec::new(), Vec::new(), Vec::new()];
        for _ in 0..effort.rounds {
            let theirs = round(Serf::start(size).await?, effort).await.context("Serf")?;
            let usual = round(Detectors::start(size, Timing::DEFAULT).await?, effort).await?;
            let period =
                Timing::DEFAULT.period.mul_f64(usual.bytes_each_second / theirs.bytes_each_second);
            let timing = Timing {
                period: Duration::from_millis(period.as_millis() as u64),
                ..Timing::DEFAULT
            };
            frugal.push(round(Detectors::start(size, timing).await?, effort).await?);
            serf.push(theirs);
            ours.push(usual);
        }
        let mut row =
            |name: &str, ours: &[Figures], figure: fn(&Figures) -> f64, share: Option<f64>| {
                let samples = [&serf[..], ours].map(|rounds| rounds.iter().map(figure).collect());
                table.add(compare(
                    &format!("{size} members: {name}"),
                    samples,
                    share.map(Goal::AtMost),
                ));
            };
        row("detection, s", &ours, |it| it.detection, Some(0.25));
        row("bytes a second", &ours, |it| it.bytes_each_second, Some(10.0));
        row("resident memory, MiB", &ours, |it| it.resident, Some(0.5));
        row("the same with shared pages divided, MiB", &ours, |it| it.proportional, Some(0.5));
        row("detection at equal traffic, s", &frugal, |it| it.detection, None);
        row("bytes a second at equal traffic", &frugal, |it| it.bytes_each_second, None);
        let [serf, ours] =
            [&serf, &ours].map(|rounds| rounds.iter().map(|it| it.false_verdicts).sum::<f64>());
        let name = format!("{size} members: false verdicts, with saturated cores");
        table.add([
            name,
            serf.to_string(),
            ours.to_string(),
            String::new(),
            Goal::AtMost(0.0).judge(ours),
        ]);
    }
    Ok(table)
}

async fn round(mut gossips: impl Gossips, effort: Effort) -> Result<Figures> {
    let size = gossips.processes().len();
    sleep(effort.spell * SETTLING_SPELLS).await;
    let (before, began) = (loopback_bytes()?, Instant::now());
    sleep(effort.spell * REST_SPELLS).await;
    let bytes_each_second =
        (loopback_bytes()? - before) as f64 / began.elapsed().as_secs_f64() / size as f64;
    let mut median = |field| {
        let each =
            gossips.processes().iter().map(|it| mebibytes(it.id().context("it has ended")?, field));
        anyhow::Ok(each.collect::<Result<Samples>>()?.median())
    };
    let (resident, proportional) = (median("Rss:")?, median("Pss:")?);

    let spinners = Spinners::start()?;
    sleep(effort.spell * SATURATION_SPELLS).await;
    drop(spinners);
    // So that the kill falls anywhere between two heartbeats.
    sleep(effort.spell.mul_f64(1.0 + 2.0 * fastrand::f64())).await;
    let false_verdicts = gossips.verdicts().concat().len() as f64;

    let (victim, killed) = (fastrand::usize(..size), Instant::now());
    gossips.processes()[victim].kill().await?;
    let known = until("every survivor to know", async || {
        let mut verdicts = gossips.verdicts();
        verdicts.remove(victim);
        let firsts = verdicts.into_iter().map(|times| times.into_iter().find(|at| *at > killed));
        firsts
            .collect::<Option<Vec<_>>>()
            .context("some do not")?
            .into_iter()
            .max()
            .context("none survives")
    })
    .await?;
    for process in gossips.processes() {
        process.kill().await?;
    }
    let detection = (known - killed).as_secs_f64();
    Ok(Figures { bytes_each_second, resident, proportional, false_verdicts, detection })
}

/// With IP headers, and of every process, so nothing else may be talking.
fn loopback_bytes() -> Result<u64> {
    Ok(std::fs::read_to_string("/sys/class/net/lo/statistics/tx_bytes")?.trim().parse()?)
}

pub async fn measure_beside_kubernetes(effort: Effort) -> Result<Table> {
    let scenario = async |bed: &KindBed| {
        let (mesh, _) = Mesh::found(bed, json!({"placement": "EveryNode"})).await?;
        let node = Node::spare(bed).await?;
        let mut rounds = Vec::new();
        for _ in 0..effort.rounds {
            let status = mesh.ready().await?;
            let viewer =
                status.members.iter().find(|it| it.name != node.name).context("no other")?;
            let (victim, events) =
                (mesh.member(&node.name).await?, mesh.follow(&viewer.name, None).await?);
            let killed = Instant::now();
            node.kill().await?;
            let noticing = async {
                let event = events.expect(json!({"type": "Suspected", "name": node.name})).await?;
                until("the status", async || {
                    ensure!(mesh.member(&node.name).await?.cause.is_some(), "it is not suspected");
                    Ok(())
                })
                .await?;
                let in_status = killed.elapsed();
                node.becomes_ready(false).await?;
                anyhow::Ok([event.arrived - killed, in_status, killed.elapsed()])
            };
            let noticed = noticing.await;
            node.start().await?;
            rounds.push(noticed?);
            mesh.renewed(&victim).await?;
        }
        Ok(rounds)
    };
    let rounds = KindBed::open_alone().await?.run(scenario).await?;
    let title = "On kind, seconds from the kill of a node. The target is for the worst round.";
    let mut table = Table::new(title, &["", "seconds", "target"]);
    let rows = [
        ("suspected by the mesh", Some(3.0)),
        ("suspected in its status", None),
        ("NotReady in Kubernetes", None),
    ];
    for (index, (name, bound)) in rows.into_iter().enumerate() {
        let samples: Samples = rounds.iter().map(|times| times[index].as_secs_f64()).collect();
        let verdict = bound.map(|bound| Goal::AtMost(bound).judge(samples.max()));
        table.add([name.into(), samples.to_string(), verdict.unwrap_or_default()]);
    }
    Ok(table)
}
