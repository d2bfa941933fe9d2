//! Brings one object in the cluster to its wanted state.

use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use kube::ResourceExt;
use kube::api::DynamicObject;
use serde_json::Value;

use crate::activation::{Activation, SpecChange, has_protected, lacks_webhook, protects};
use crate::cluster::{Handle, MANAGER};
use crate::report::Effect;

pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
pub const SET: &str = "picket/set";
/// The name of an object that is only ever created in a dry run.
const STAND_IN: &str = "picket-dry-run";

/// What an export carries that holds only for the cluster that it is from. An owner that is not
/// there would have the garbage collector delete the policy.
const SERVER_FIELDS: [&str; 9] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "ownerReferences",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// The order of a run's writes. Each stage may take protection away that an earlier one gives.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Stage {
    /// Whatever leaves Kubewarden's protecting policies as they are.
    Additions,
    /// Changes to the spec of a policy that protects.
    Edits,
    /// Replacements of a policy that protects by one that monitors.
    Replacements,
}

/// What holds for every object of a run.
pub struct Options {
    /// The set that the objects become members of.
    pub set: Option<String>,
    /// Whether to remove the members of the set that the input no longer has.
    pub prune: bool,
    /// Whether the server only checks each write.
    pub dry_run: bool,
    /// How long to wait for an answer, for a finalizer, or for policies to protect.
    pub timeout: Duration,
}

/// Returns `None`, and writes nothing, if the object belongs to a later stage.
pub async fn install(
    handle: &Handle,
    written: &Value,
    options: &Options,
    stage: Stage,
) -> anyhow::Result<Option<(Effect, Activation)>> {
    let (set, dry_run) = (options.set.as_ref(), options.dry_run);
    let fresh = |effect| (effect, Activation::after(SpecChange::Rollout, false));
    let Some(live) = handle.get().await? else {
        handle.apply(&wanted(written, handle, set), dry_run).await?;
        return Ok(Some(fresh(Effect::Created)));
    };
    if let Some(manager) = live.labels().get(MANAGED_BY).filter(|&tool| tool != MANAGER) {
        bail!("{manager} manages it; remove its {MANAGED_BY} label to hand it over");
    }
    // A run without `--set` leaves an object in the set that it is in.
    let wanted = wanted(written, handle, set.or(live.labels().get(SET)));
    let has_protected = has_protected(&live);
    let must_wait_for = |own_stage| has_protected && !dry_run && stage < own_stage;
    if live.metadata.deletion_timestamp.is_some()
        || (handle.kind.is_kubewardens() && must_be_replaced(&live, &wanted["spec"])?)
    {
        if must_wait_for(Stage::Replacements) {
            return Ok(None);
        }
        replace(handle, &live, &wanted, options).await?;
        return Ok(Some(fresh(Effect::Replaced)));
    }
    // Applying the same content can still rewrite `managedFields`, which wakes every watcher.
    let mut planned = handle.apply(&wanted, true).await?;
    let had_leftovers = drop_leftover_settings(&mut planned.data["spec"], &wanted["spec"]);
    let has_same_spec = planned.data["spec"] == live.data["spec"];
    if !has_same_spec && must_wait_for(Stage::Edits) {
        return Ok(None);
    }
    let change = SpecChange::between(&live, &planned.data["spec"]);
    let done = |effect| Ok(Some((effect, Activation::after(change, has_protected))));
    if was_applied(&live)
        && has_same_spec
        && planned.labels() == live.labels()
        && planned.annotations() == live.annotations()
    {
        return done(Effect::Unchanged);
    }
    if !dry_run {
        if had_leftovers {
            handle.update(&planned).await?;
        }
        handle.apply(&wanted, false).await?;
    }
    done(Effect::Configured)
}

/// The object as it is sent.
fn wanted(written: &Value, handle: &Handle, set: Option<&String>) -> Value {
    let mut object = written.clone();
    object["apiVersion"] = handle.api_version.as_str().into();
    object["metadata"]["labels"][MANAGED_BY] = MANAGER.into();
    remove(&mut object, &["status"]);
    // The request's path holds the namespace, if the kind has one.
    remove(&mut object["metadata"], &["namespace"]);
    remove(&mut object["metadata"], &SERVER_FIELDS);
    remove(&mut object["metadata"]["labels"], &[SET]);
    if let Some(set) = set {
        object["metadata"]["labels"][SET] = set.as_str().into();
    }
    object
}

async fn replace(
    handle: &Handle,
    live: &DynamicObject,
    wanted: &Value,
    &Options { dry_run, timeout, .. }: &Options,
) -> anyhow::Result<()> {
    // Learns whether the server would take the new object, while the old one is still there.
    let mut stand_in = wanted.clone();
    stand_in["metadata"]["name"] = STAND_IN.into();
    let rehearsal = Handle { name: STAND_IN.into(), ..handle.clone() }.apply(&stand_in, true).await;
    rehearsal.context("it was left as it is, because a dry run of its replacement failed")?;
    handle.delete(live, dry_run).await?;
    if dry_run {
        return Ok(());
    }
    let start = Instant::now();
    while handle.get().await?.is_some_and(|now| now.uid() == live.uid()) {
        if start.elapsed() > timeout {
            bail!(
                "it was deleted to be created anew, but a finalizer still holds it after {} s; \
                 check that Kubewarden's controller runs, then apply again",
                timeout.as_secs()
            );
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    let created = handle.apply(wanted, false).await;
    created.map(drop).context("it was deleted but not created anew; apply again")
}

/// Whether Picket wrote the object. Its labels alone could have been copied.
pub fn was_applied(live: &DynamicObject) -> bool {
    live.managed_fields().iter().any(|entry| entry.manager.as_deref() == Some(MANAGER))
}

/// An apply keeps keys that someone else wrote. In settings that would make a mixture which was
/// never validated, and which may hold an exception that the file no longer has.
fn drop_leftover_settings(planned: &mut Value, wanted: &Value) -> bool {
    fn has_more(planned: &Value, wanted: &Value) -> bool {
        let mut entries = planned.as_object().into_iter().flatten();
        entries.any(|(key, value)| {
            wanted.get(key).map_or(!value.is_null(), |own| has_more(value, own))
        })
    }
    let mut had_leftovers = false;
    // A policy group keeps its members' settings under `policies`.
    for key in ["settings", "policies"] {
        if has_more(&planned[key], &wanted[key]) {
            planned[key] = wanted[key].clone();
            had_leftovers = true;
        }
    }
    had_leftovers
}

/// Kubewarden refuses edits from protect to monitor and of `policyServer`, and leaves the old
/// webhook behind when `mutating` changes.
fn must_be_replaced(policy: &DynamicObject, wanted: &Value) -> anyhow::Result<bool> {
    let live = &policy.data["spec"];
    let fixed = |spec: &Value| {
        (spec["policyServer"].as_str().unwrap_or("default").to_owned(), spec["mutating"] == true)
    };
    let is_moved = fixed(live) != fixed(wanted);
    if is_moved && protects(live) && protects(wanted) && !lacks_webhook(policy) {
        bail!(
            "policyServer and mutating cannot be edited, and replacing the policy would leave a \
             gap in its protection; apply it under a new name, then remove the old one"
        );
    }
    Ok(is_moved || (protects(live) && !protects(wanted)))
}

fn remove(map: &mut Value, keys: &[&str]) {
    if let Some(map) = map.as_object_mut() {
        map.retain(|key, _| !keys.contains(&key.as_str()));
    }
}
