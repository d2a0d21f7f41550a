//! The CEL rules that kinds share.

use serde_json::{Value, json};

use crate::names::{
    COMPONENT_LABEL, INSTANCE_LABEL, KIND_LABEL, MANAGED_BY_LABEL, NAME_LENGTH_MAX,
};
use crate::time_span::NEVER;

/// Leaves a quota of some tens of mebibytes, whether it is the memory limit or the volume.
const SIZE_MIN: &str = "256Mi";
const DNS_SUBDOMAIN: &str = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$";
pub(crate) const IS_DURATION: &str =
    "self.matches('^([0-9]{1,9}[smhd])+$') && self.matches('[1-9]')";
const IPV6: &str = "[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*";

/// A CEL rule, whose message starts with the field that it is about.
pub struct Rule {
    /// The dotted path of `self`. The resource's own is empty.
    pub(crate) scope: String,
    expression: String,
    message: String,
}

impl Rule {
    pub(crate) fn new(field: &str, expression: impl Into<String>, demand: &str) -> Self {
        let message = format!("{field} {demand}");
        Self { scope: field.into(), expression: expression.into(), message }
    }

    /// Only for a field with a default: a rule does not run when its field is added or removed.
    pub(crate) fn immutable(field: &str) -> Self {
        Self::new(field, "self == oldSelf", "cannot be changed")
    }

    pub(crate) fn between(field: &str, least: usize, most: usize) -> Self {
        Self::new(
            field,
            format!("self >= {least} && self <= {most}"),
            &format!("must be from {least} to {most}"),
        )
    }

    pub(crate) fn matching(field: &str, pattern: &str, demand: &str) -> Self {
        Self::new(field, format!("self.matches(r'{pattern}')"), demand)
    }

    /// Makes `self` an object that holds the field, rather than the field.
    pub(crate) fn within(self, scope: &str) -> Self {
        Self { scope: scope.into(), ..self }
    }

    pub(crate) fn to_json(&self) -> Value {
        json!({"rule": self.expression, "message": self.message})
    }
}

pub(crate) fn common() -> Vec<Rule> {
    vec![
        Rule::new(
            "metadata.name",
            format!(
                "size(self.metadata.name) <= {NAME_LENGTH_MAX} && \
                 self.metadata.name.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$')"
            ),
            &format!(
                "must be at most {NAME_LENGTH_MAX} lower-case letters, digits and hyphens, start \
                 with a letter and not end with a hyphen"
            ),
        )
        .within(""),
        Rule::new(
            "spec.image",
            "self.matches('^[!-~]+$')",
            "must be an image name, without spaces",
        ),
        Rule::new(
            "spec.podLabels",
            format!(
                "!{:?}.exists(key, key in self)",
                [KIND_LABEL, INSTANCE_LABEL, COMPONENT_LABEL, MANAGED_BY_LABEL]
            ),
            "cannot set app.kubernetes.io/name, instance, component or managed-by",
        ),
        request_within_limit("cpu"),
        request_within_limit("memory"),
        request_within_limit("ephemeral-storage"),
        each(
            "spec.extraCertificateNames",
            &format!("^(([*][.])?[a-z0-9]([-a-z0-9.]*[a-z0-9])?|{IPV6})$"),
            "must each be a lower-case DNS name or an IP address",
        ),
        each_user(DNS_SUBDOMAIN, "must have names of lower-case letters, digits, hyphens and dots"),
        object_name("spec.serverCertificateSecret"),
        object_name("spec.clientCASecret"),
        needs_mutual_tls("spec.clientCASecret", "has(self.clientCASecret)"),
        Rule::new(
            "spec.serverCertificateSecret",
            "!has(self.serverCertificateSecret) || self.clientSecurity != 'Plaintext'",
            "is of no use with clientSecurity Plaintext",
        )
        .within("spec"),
        duration_or_never("spec.deadNodeGrace"),
    ]
}

/// For the fields of [`crate::StatefulSpec`].
pub(crate) fn stateful() -> Vec<Rule> {
    let host = "([-a-z0-9.]|[$][(]POD_NAME[)])+";
    let [user, old_user] = ["self", "oldSelf"].map(|spec| {
        let context = format!("{spec}.podSecurityContext");
        format!("(has({context}) && has({context}.runAsUser) ? {context}.runAsUser : -1)")
    });
    let mut rules = vec![
        Rule::new(
            "spec.podSecurityContext.runAsUser",
            format!("{user} == {old_user}"),
            "cannot be changed, since it owns the files on the volumes",
        )
        .within("spec"),
        at_least("spec.resources.limits.memory", SIZE_MIN),
        each(
            "spec.advertisedURLs",
            &format!(r"^https?://({host}|\[{IPV6}\]):[0-9]{{1,5}}$"),
            "must each have only a scheme, a lower-case host and a port, such as \
             https://kv.example.com:2379",
        ),
    ];
    rules.extend(storage());
    rules.extend(crate::backups::rules());
    rules
}

pub(crate) fn each(field: &str, pattern: &str, demand: &str) -> Rule {
    Rule::new(field, format!("self.all(item, item.matches(r'{pattern}'))"), demand)
}

pub(crate) fn each_user(pattern: &str, demand: &str) -> Rule {
    Rule::new(
        "spec.clientCertificates",
        format!("self.all(it, it.name.matches(r'{pattern}'))"),
        demand,
    )
}

pub(crate) fn object_name(field: &str) -> Rule {
    Rule::matching(field, DNS_SUBDOMAIN, "must be the name of a Secret")
}

/// `when` is about the spec.
pub(crate) fn needs_mutual_tls(field: &str, when: &str) -> Rule {
    let expression = format!("!({when}) || self.clientSecurity == 'MutualTLS'");
    let demand = "needs clientSecurity MutualTLS, or a client could do without a certificate";
    Rule::new(field, expression, demand).within("spec")
}

/// For a kind that has no keys.
pub(crate) fn no_key_prefixes() -> Rule {
    Rule::new(
        "spec.clientCertificates",
        "self.all(it, !has(it.prefix))",
        "can have a prefix only in a key-value store",
    )
}

pub(crate) fn duration_or_never(field: &str) -> Rule {
    let demand = "must be a positive duration such as 90s, 1h30m or 7d, or Never";
    Rule::new(field, format!("self == '{NEVER}' || ({IS_DURATION})"), demand)
}

fn storage() -> [Rule; 4] {
    const SIZE: &str = "spec.storage.size";
    const CLASS: &str = "spec.storage.storageClassName";
    let same_class = "has(self.storageClassName) ? has(oldSelf.storageClassName) && \
                      self.storageClassName == oldSelf.storageClassName : \
                      !has(oldSelf.storageClassName)";
    let is_no_smaller = format!("{}.compareTo({}) >= 0", quantity("self"), quantity("oldSelf"));
    [
        at_least(SIZE, SIZE_MIN),
        Rule::new(SIZE, is_no_smaller, "cannot shrink"),
        Rule::new(
            CLASS,
            format!("self == '' || self.matches('{DNS_SUBDOMAIN}')"),
            "must be the name of a StorageClass",
        ),
        Rule::new(CLASS, same_class, "cannot be changed, added or removed").within("spec.storage"),
    ]
}

pub(crate) fn at_least(field: &str, least: &str) -> Rule {
    let expression = format!("!{}.isLessThan(quantity('{least}'))", quantity("self"));
    Rule::new(field, expression, &format!("must be a quantity of at least {least}"))
}

fn request_within_limit(resource: &str) -> Rule {
    let [request, limit] = ["requests", "limits"]
        .map(|side| format!("self.{side}.{}", resource.replace('-', "__dash__")));
    Rule::new(
        &format!("spec.resources.requests.{resource}"),
        format!(
            "!has({request}) || !has({limit}) || !{}.isGreaterThan({})",
            quantity(&request),
            quantity(&limit)
        ),
        &format!("must not be more than spec.resources.limits.{resource}"),
    )
    .within("spec.resources")
}

/// Reads an integer or a string. The API server cannot bound the cost of the plainer
/// `quantity(string(value))`, and so refuses it.
fn quantity(value: &str) -> String {
    format!("({value} == string({value}) ? quantity({value}) : quantity('0').add(int({value})))")
}
