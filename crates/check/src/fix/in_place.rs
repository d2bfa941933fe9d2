//! Makes fixes where their objects are written.

use std::collections::{BTreeMap, BTreeSet};

use picket::pod_security::{Change, Fix, Scalar};
use picket_yaml::{self as yaml, Edit, Position, Source, Splice};
use rayon::prelude::*;
use serde_json::Value;

use super::plan::Plan;

/// What SOPS writes in place of a value. Each document that it encrypts has one, for its checksum.
const ENCRYPTED: &str = "ENC[AES256_GCM,";

/// The changes to each document of one text, by the document's position.
pub type Edits = BTreeMap<Position, Vec<Edit>>;

/// `source` with the fixes of `plans`, unless there are none. See [`splices`].
pub fn apply(source: &Source, plans: &mut [Plan<'_>]) -> Option<String> {
    let splices = splices(source, plans);
    (!splices.is_empty()).then(|| yaml::spliced(&source.text, &splices))
}

/// What the fixes of `plans` change in `source`, from which their objects were read. A plan whose
/// fixes cannot be made exactly is refused.
pub fn splices(source: &Source, plans: &mut [Plan<'_>]) -> Vec<Splice> {
    let position = |plan: &Plan<'_>| plan.judged.origin.read_at.map(|(_, position)| position);
    let open = plans.par_iter().filter(|plan| !plan.fixes.is_empty());
    let edits = open.filter_map(|it| Some((position(it)?, as_edits(it.fixes.iter().copied()))));
    let (splices, refused) = edit(&source.text, &edits.collect());
    for plan in plans {
        if let Some(problem) = position(plan).and_then(|position| refused.get(&position)) {
            plan.refuse(problem);
        }
    }
    splices
}

/// What the edits change in `text`, and why some documents are left as they are.
pub fn edit(text: &str, edits: &Edits) -> (Vec<Splice>, BTreeMap<Position, String>) {
    let parts = Vec::from_iter(yaml::parts(text).take_while(|_| !edits.is_empty())).into_par_iter();
    let parts = parts.map(|part| part.only(|text| !text.contains(ENCRYPTED)).edit(edits));
    let unseen = match text.contains(ENCRYPTED) {
        true => "SOPS has encrypted it, and would refuse to decrypt it after an edit",
        false => "its document was not found again",
    };
    let mut refused = BTreeMap::from_iter(edits.keys().map(|&at| (at, unseen.to_owned())));
    let mut splices = Vec::new();
    for part in parts.collect::<Vec<_>>() {
        splices.extend(part.splices);
        part.documents.iter().for_each(|position| _ = refused.remove(position));
        refused.extend(part.refused.into_iter().map(|error| (error.position, error.problem)));
    }
    (splices, refused)
}

/// The changes of some fixes as the editor takes them, each once.
pub fn as_edits<'f>(fixes: impl IntoIterator<Item = &'f Fix>) -> Vec<Edit> {
    let changes = BTreeSet::from_iter(fixes.into_iter().flat_map(Fix::edits));
    let edits = changes.into_iter().map(|(path, change)| match change {
        Change::Set(Scalar::Flag(flag)) => Edit::Set(path, flag.to_string()),
        Change::Set(Scalar::Text(word)) => Edit::Set(path, word.into()),
        Change::Append(word) => Edit::Push(path, word.into()),
    });
    edits.collect()
}

/// `object` as the fixes leave it. The error says what is in the way of one.
pub fn with_fixes<'f>(
    object: &Value,
    fixes: impl IntoIterator<Item = &'f Fix>,
) -> Result<Value, String> {
    let mut fixed = object.clone();
    as_edits(fixes).iter().try_for_each(|edit| edit.apply(&mut fixed)).map(|()| fixed)
}
