//! From manifest files to admitted resources.

mod documents;
mod source;

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use kube::ResourceExt;
use quorate_access::RunFolder;
use quorate_crds::{Kind, WhenDeleted, admit, each_kind, names};
use serde_json::{Value, json};

pub use source::{ManifestFile, Source};

#[derive(Default)]
pub struct Manifests {
    pub resources: Vec<Admitted>,
    /// The objects of other kinds, each with its place.
    pub skipped: Vec<String>,
}

/// A resource of any kind, with its defaults.
#[derive(Clone)]
pub struct Admitted {
    pub name: String,
    pub when_deleted: WhenDeleted,
    pub object: Value,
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
            let admitted = each_kind!(admit_as(&object, folder)).into_iter().flatten().next();
            let resource = admitted
                .unwrap_or_else(|| bail!("kind must be {}", each_kind!(kind_name()).join(" or ")));
            let resource = resource.with_context(|| format!("{place}: {}", title(&object)))?;
            let name = &resource.name;
            if let Some(first) = places.insert(name.clone(), place.clone()) {
                bail!("{place}: metadata.name {name} is already used in {first}");
            }
            manifests.resources.push(resource);
        }
    }
    Ok(manifests)
}

/// Every object in the file, lists opened, with words for where it is.
pub fn objects(file: &ManifestFile) -> Result<Vec<(String, Value)>> {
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
    Ok(each_kind!(kind_name()).iter().any(|ours| ours == kind) || group == Some(names::GROUP))
}

fn kind_name<K: Kind>() -> String {
    K::kind(&()).into()
}

/// `None` if the object is of another kind.
fn admit_as<K: Kind>(object: &Value, folder: &RunFolder) -> Option<Result<Admitted>> {
    let admitted = |resource: K| Admitted {
        name: resource.name_any(),
        when_deleted: resource.stateful().map(|it| it.storage.when_deleted).unwrap_or_default(),
        object: json!(resource),
    };
    (object["kind"] == kind_name::<K>()).then(|| admit_one(object, folder).map(admitted))
}

fn admit_one<K: Kind>(object: &Value, folder: &RunFolder) -> Result<K> {
    let fresh: K = admit(object, None)?;
    // Only now is the name known to be fit for a path.
    let Some(earlier) = folder.resource(&fresh.name_any()).read_published()? else {
        return Ok(fresh);
    };
    let dir = folder.path().display();
    ensure!(
        earlier.resource["kind"] == object["kind"],
        "its name belongs to {} in {dir}",
        title(&earlier.resource)
    );
    admit(object, Some(&earlier.resource)).with_context(|| format!("it already has data in {dir}"))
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
