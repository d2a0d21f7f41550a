//! From manifest files to admitted resources.

mod documents;
mod source;

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use kube::{Resource, ResourceExt};
use quorate_access::RunFolder;
use quorate_crds::{Kind, PaxosStore, admit};
use serde_json::Value;

pub use source::{ManifestFile, Source};

#[derive(Default)]
pub struct Manifests {
    pub stores: Vec<PaxosStore>,
    /// The objects of other kinds, each with its place.
    pub skipped: Vec<String>,
}

/// All or nothing. A resource that has data in `folder` is admitted as a change to that one.
pub fn admit_all(files: &[ManifestFile], folder: &RunFolder) -> Result<Manifests> {
    let mut manifests = Manifests::default();
    let mut places = HashMap::new();
    for file in files {
        for (place, object) in objects(file)? {
            if !is_ours(&object).context(place.clone())? {
                manifests.skipped.push(format!("{} in {}", title(&object), file.name));
                continue;
            }
            let store: PaxosStore = admit_one(&object, folder)
                .with_context(|| format!("{place}: {}", title(&object)))?;
            let name = store.name_any();
            if let Some(first) = places.insert(name.clone(), place.clone()) {
                bail!("{place}: metadata.name {name} is already used in {first}");
            }
            manifests.stores.push(store);
        }
    }
    Ok(manifests)
}

/// Every object in the file, lists opened, with words for where it is.
fn objects(file: &ManifestFile) -> Result<Vec<(String, Value)>> {
    let documents = documents::parse(&file.bytes).context(file.name.clone())?;
    let is_alone = documents.len() == 1;
    let mut objects = Vec::new();
    for (number, document) in (1..).zip(documents) {
        let place =
            if is_alone { file.name.clone() } else { format!("{}, document {number}", file.name) };
        flatten(place, document, &mut objects);
    }
    Ok(objects)
}

fn flatten(place: String, mut document: Value, objects: &mut Vec<(String, Value)>) {
    let is_list = document["kind"].as_str().is_some_and(|kind| kind.ends_with("List"));
    if is_list && let Some(Value::Array(items)) = document.get_mut("items") {
        for (number, item) in (1..).zip(items.drain(..)) {
            flatten(format!("{place}, item {number}"), item, objects);
        }
    } else if !document.is_null() {
        objects.push((place, document));
    }
}

/// Our kind or our group is enough, so that a slip in the other is refused rather than skipped.
fn is_ours(object: &Value) -> Result<bool> {
    ensure!(object.is_object(), "expected a Kubernetes object, with apiVersion and kind");
    let text = |field| object[field].as_str().with_context(|| format!("{field} is required"));
    let (kind, group) = (text("kind")?, text("apiVersion")?.split('/').next());
    Ok(kind == PaxosStore::kind(&()) || group == Some(&PaxosStore::group(&())))
}

fn admit_one<K: Kind>(object: &Value, folder: &RunFolder) -> Result<K> {
    let fresh: K = admit(object, None)?;
    // Only now is the name known to be fit for a path.
    let Some(earlier) = folder.resource(&fresh.name_any()).read_published()? else {
        return Ok(fresh);
    };
    admit(object, Some(&earlier.resource))
        .with_context(|| format!("it already has data in {}", folder.path().display()))
}

fn title(object: &Value) -> String {
    let words = [&object["kind"], &object["metadata"]["name"]];
    words
        .into_iter()
        .filter_map(Value::as_str)
        .collect::<Vec<_>>()
        .join(" ")
        .escape_debug()
        .to_string()
}
