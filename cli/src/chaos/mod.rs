//! `quorate chaos`: the terminal and the report around an experiment.

mod chart;
mod progress;
mod report;
mod summary;

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use quorate_access::Target;
use quorate_chaos::{API_VERSION, Experiment, KIND, Options, Plan, Verdict, conduct};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::arguments::{Chaos, Format};
use crate::kv::USER_VARIABLE;
use crate::manifests::{Source, objects};
use crate::shell::confirm_by_name;
use progress::Progress;

pub async fn run(target: &Target, arguments: Chaos) -> Result<ExitCode> {
    let Chaos { steps, duration, seed, hold, heal_within, detect_within, key_prefix, .. } =
        arguments;
    let flags = Experiment {
        observe_only: (arguments.observe_only || steps.is_some()).then_some(arguments.observe_only),
        steps,
        duration,
        seed,
        hold,
        heal_within,
        detect_within,
        key_prefix,
        ..Experiment::default()
    };
    let file = arguments.filename.as_deref().map(read_experiment).transpose()?;
    let plan = Plan::new(target, flags.or(file.unwrap_or_default())).await?;
    if arguments.dry_run {
        return crate::done(crate::print(match arguments.output {
            Format::Table => summary::schedule(target, &plan),
            Format::Json => format!("{:#}\n", summary::schedule_as_json(&plan)),
        }));
    }
    if plan.needs_confirmation && !arguments.yes {
        write!(io::stderr(), "{}\nThis kills real members. ", summary::schedule(target, &plan))?;
    }
    confirm_by_name(target.name(), arguments.yes || !plan.needs_confirmation)?;
    let options = Options { login: login()?, interruption: on_signals()? };
    // Now, so that a bad path does not cost a whole experiment.
    let create =
        |path: &Path| File::create(path).with_context(|| format!("creating {}", path.display()));
    let report_file = arguments.report.as_deref().map(create).transpose()?;

    let progress = Progress::start(target, &plan);
    let outcome = conduct(target, &plan, &options, &|news| progress.show(news)).await;
    drop(progress);
    let outcome = outcome?;
    if let Some(mut file) = report_file {
        file.write_all(report::render(&outcome).as_bytes()).context("writing the report")?;
    }
    crate::print(match arguments.output {
        Format::Table => summary::outcome(&outcome, arguments.report.as_deref()),
        Format::Json => serde_json::to_string_pretty(&outcome)? + "\n",
    })?;
    Ok(match outcome.verdict {
        Verdict::Passed => ExitCode::SUCCESS,
        Verdict::Failed => ExitCode::FAILURE,
        Verdict::Stopped | Verdict::Interrupted => crate::EXIT_ERROR.into(),
    })
}

/// Our kind or our group is enough, so that a slip in the other is refused rather than skipped.
fn read_experiment(path: &Path) -> Result<Experiment> {
    let mut found = Vec::new();
    for file in Source::open(Some(path))?.read()? {
        let is_ours = |object: &serde_json::Value| {
            object["kind"] == KIND || object["apiVersion"] == API_VERSION
        };
        found.extend(objects(&file)?.into_iter().filter(|(_, object)| is_ours(object)));
    }
    match &found[..] {
        [(place, object)] => Experiment::from_object(object).context(place.clone()),
        [] => bail!("{} holds no {KIND} of {API_VERSION}", path.display()),
        [(first, _), (second, _), ..] => {
            bail!("give one {KIND} at a time; there is one in {first} and one in {second}")
        }
    }
}

fn login() -> Result<Option<(String, String)>> {
    let Ok(user) = std::env::var(USER_VARIABLE) else { return Ok(None) };
    let (name, password) =
        user.split_once(':').with_context(|| format!("{USER_VARIABLE} takes NAME:PASSWORD"))?;
    Ok(Some((name.into(), password.into())))
}

/// A second signal does not wait for the clearing up.
fn on_signals() -> Result<CancellationToken> {
    let interruption = CancellationToken::new();
    for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
        let (mut signals, interruption) = (signal(kind)?, interruption.clone());
        tokio::spawn(async move {
            signals.recv().await;
            interruption.cancel();
            signals.recv().await;
            // A terminal that closes may hang up twice.
            if kind != SignalKind::hangup() {
                std::process::exit(crate::EXIT_ERROR.into());
            }
        });
    }
    Ok(interruption)
}
