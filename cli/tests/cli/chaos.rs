//! What `quorate chaos` does before the first fault. `e2e` has the experiments themselves.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::sandbox::{Sandbox, assert_mentions, eventually, store};

const EXPERIMENT: &str = "apiVersion: chaos.quorate.dev/v1alpha1\nkind: Experiment\nspec:\n";

#[test]
fn every_example_suits_the_resources_that_it_names() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../deploy/examples/chaos");
    let (sandbox, names) = (Sandbox::new(), ["kv", "ring", "keys", "ledger", "rentals", "mesh"]);
    let run = sandbox.start(&["-f", folder.to_str().unwrap()]);
    names.iter().for_each(|name| run.wait_for(&format!("{name} is ready")));
    assert_mentions(&sandbox.quorate(&["status"]).text(), &names);
    let files = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
    for file in files.filter(|file| !file.ends_with("playground.yaml")) {
        let text = fs::read_to_string(&file).unwrap();
        let words: Vec<_> = text.lines().next().unwrap().split([' ', ',']).collect();
        let meant: Vec<_> =
            names.iter().filter(|it| words.contains(it) || words.contains(&"any")).collect();
        assert!(!meant.is_empty(), "{file:?} names no resource");
        for name in meant {
            let arguments = ["chaos", name, "--dry-run", "-f", file.to_str().unwrap()];
            eventually(&format!("{file:?} suits {name}"), || {
                sandbox.quorate(&arguments).code == Some(0)
            });
        }
    }
}

#[test]
fn a_seed_fixes_the_schedule_and_without_fault_injection_it_only_kills_when_confirmed() {
    let (sandbox, _run) = Sandbox::with_store("");
    let pids = sandbox.each("kv", "pid");
    let chaos = |arguments: &[&str]| sandbox.quorate(&[&["chaos", "kv"], arguments].concat());
    let schedule = |seed| {
        let text = chaos(&["--dry-run", "-o", "json", "--duration", "5m", "--seed", seed]).text();
        serde_json::from_str::<Value>(&text).unwrap()["schedule"].as_array().unwrap().clone()
    };
    let steps = |seed| Vec::from_iter(schedule(seed).iter().map(|it| it["step"].to_string()));
    assert!(steps("1") == steps("1") && steps("1") != steps("2"));
    assert!(steps("1").iter().all(|step| step.starts_with("\"kill ")));

    chaos(&["--fault", "kill"]).assert_refused(&["kill any", "--yes goes ahead"]);
    chaos(&["--fault", "mute", "--yes"]).assert_refused(&["`mute any`", "spec.faultInjection"]);
    chaos(&["--fault", "kill and kill", "--yes"]).assert_refused(&["more than it survives"]);
    chaos(&["--yes", "--report", "no/such/folder"]).assert_refused(&["creating no/such/folder"]);
    assert_eq!(sandbox.typed(&["chaos", "kv"], &[("Type kv to go ahead:", "y\n")]), Some(2));
    assert_eq!(sandbox.each("kv", "pid"), pids);

    let dialogue = [("Type kv to go ahead:", "kv\n"), ("requests/s", ""), ("Passed: ", "")];
    assert_eq!(sandbox.typed(&["chaos", "kv", "--fault", "kill store-0"], &dialogue), Some(0));
    assert_ne!(sandbox.each("kv", "pid")[0], pids[0]);
}

#[test]
fn an_experiment_is_read_from_a_file_as_people_save_it() {
    let (sandbox, _run) = Sandbox::with_store("");
    let dry_run = |text: &str, more: &[&str]| {
        sandbox.write("it.yaml", text);
        sandbox.quorate(&[&["chaos", "kv", "--dry-run", "-f", "it.yaml"], more].concat())
    };
    let clean = format!("{EXPERIMENT}  seed: 7\n  steps: [kill store-1]\n");
    let messy =
        format!("\u{feff}---\n# Ours.\n{}---\n---\n{clean}", store("kv", "")).replace('\n', "\r\n");
    assert_mentions(&dry_run(&clean, &[]).text(), &["seed 7", "kv-store-1"]);
    assert_eq!(dry_run(&messy, &[]).text(), dry_run(&clean, &[]).text());
    assert_mentions(&dry_run(&clean, &["--seed", "8"]).text(), &["seed 8", "kv-store-1"]);

    dry_run(&format!("{EXPERIMENT}  step: [kill]"), &[]).assert_refused(&["it.yaml", "spec.step"]);
    dry_run(&format!("{clean}---\n{clean}"), &[]).assert_refused(&["one Experiment at a time"]);
    dry_run(&store("kv", ""), &[]).assert_refused(&["holds no Experiment"]);
}
